@echo off
rem Double-click: sets Reins up if that is needed, in a console that shows how it goes, and opens the window.
setlocal
pushd "%~dp0..\.."
if not exist core\installer (
    echo Reins' files are not beside this one. If it is in a zip file, extract all of that first.
    goto fail
)
rem Any Python 3.6 or newer will do, since start finds a suitable one. Windows' own python.exe only offers the Store.
call :find_downloaded
if not defined python call :try py -3
if not defined python call :try python
if defined python goto run
call core\installer\get_python.bat
if not %errorlevel%==0 goto fail
call :find_downloaded
if defined python goto run
echo The downloaded Python does not run. Install Python 3.13 from https://www.python.org/downloads/
goto fail

:run
call %python% .\start detach
if %errorlevel%==0 exit /b 0

:fail
pause
exit /b 1

:find_downloaded
set "python="
for /d %%p in (.tools\python\cpython-3.*.*-*) do call :try %%p\python.exe
exit /b 0

:try
set "answer="
for /f %%a in ('%* -c "import secrets; print(36)" 2^>nul') do set "answer=%%a"
if "%answer%"=="36" set "python=%*"
exit /b 0
