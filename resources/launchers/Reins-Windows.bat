@echo off
rem Double-click: sets Reins up if that is needed, in a console that shows how it goes, and opens the window.
pushd "%~dp0..\.."
set "python=python"
where /q py && set "python=py -3"
%python% -c "import sys; sys.exit(sys.version_info < (3, 11))" 2>nul
if errorlevel 1 (
    echo Reins needs Python 3.11 or newer: https://www.python.org/downloads/
) else (
    %python% .\start detach && exit /b 0
)
pause
exit /b 1
