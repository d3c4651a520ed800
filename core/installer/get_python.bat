@echo off
rem Downloads uv, and with it a Python, into the checkout's .tools.
rem curl, tar and certutil come with Windows 10. Another tar on PATH, such as Git's, cannot read a wheel.
setlocal
pushd "%~dp0..\.."
rem The folder that this names is deleted at the end, so it must never be the user's own variable.
set "work="
set "programs=%SystemRoot%\System32"
for /f "tokens=1-3" %%a in (core\installer\uv_wheels.txt) do if "%%a"=="Windows" set "hash=%%b"
for /f "tokens=1-3" %%a in (core\installer\uv_wheels.txt) do if "%%a"=="Windows" set "wheel=%%c"
for /f "tokens=2 delims=-" %%a in ("%wheel%") do set "unpacked=uv-%%a.data"
set "uv=.tools\%unpacked%\scripts\uv.exe"
if exist "%uv%" goto install

echo Downloading uv, which gets a Python for Reins alone...
set "work=.tools\download-%random%"
set "problem=Reins cannot write to its folder."
mkdir "%work%"
if not exist "%work%" goto fail
set "index=https://pypi.org/simple"
if defined PIP_INDEX_URL set "index=%PIP_INDEX_URL%"
if defined UV_INDEX_URL set "index=%UV_INDEX_URL%"
if defined UV_DEFAULT_INDEX set "index=%UV_DEFAULT_INDEX%"
if "%index:~-1%"=="/" set "index=%index:~0,-1%"
rem Behind a proxy the check for revoked certificates often fails, and the hash vouches for the file.
set "curl=%programs%\curl.exe --fail --location --silent --show-error --connect-timeout 30 --speed-limit 1 --ssl-no-revoke --netrc-optional"
set "offline=uv cannot be downloaded, for the reason above. Behind a proxy, set HTTPS_PROXY. For a mirror, set PIP_INDEX_URL."
set "problem=%offline%"
%curl% --output "%work%\page" "%index%/uv/"
if errorlevel 1 goto fail

rem The wheel's line reads: a href="LINK#sha256=...
set "link="
setlocal enabledelayedexpansion
for /f "tokens=3 delims==#> " %%a in (%work%\page) do (
    set "each=%%~a"
    if not "!each:%wheel%=!"=="!each!" set "link=!each!"
)
setlocal disabledelayedexpansion
set "problem=The package index does not offer %wheel%. If you use a mirror, check its address."
if not defined link goto fail
if "%link:~0,1%"=="/" for /f "tokens=1,2 delims=/" %%a in ("%index%") do set "link=%%a//%%b%link%"
if not "%link:~0,4%"=="http" set "link=%index%/uv/%link%"
set "problem=%offline%"
%curl% --output "%work%\uv.zip" "%link%"
if errorlevel 1 goto fail

set "problem=The download of uv does not have the expected SHA-256, so it was thrown away."
set "genuine="
%programs%\certutil.exe -hashfile "%work%\uv.zip" SHA256 >"%work%\hash"
for /f %%a in (%work%\hash) do if /i "%%a"=="%hash%" set "genuine=1"
if not defined genuine goto fail
set "problem=uv cannot be unpacked. Check that there is room on the disk."
%programs%\tar.exe -x -f "%work%\uv.zip" -C "%work%"
if errorlevel 1 goto fail
if not exist ".tools\%unpacked%\scripts" mkdir ".tools\%unpacked%\scripts"
move /y "%work%\%unpacked%\scripts\uv.exe" "%uv%" >nul
rmdir /s /q "%work%"

:install
rem On ARM too, since torch has a wheel only for x86_64, which Windows emulates.
set "problem=uv cannot get a Python, for the reason above. For a mirror, set UV_PYTHON_INSTALL_MIRROR."
"%uv%" python install --no-cache --no-bin --no-registry --system-certs --install-dir "%cd%\.tools\python" cpython-3.13-windows-x86_64-none
if %errorlevel%==0 exit /b 0

:fail
if defined work if exist "%work%" rmdir /s /q "%work%"
echo %problem%
echo You can also install Python 3.13 yourself, from https://www.python.org/downloads/
exit /b 1
