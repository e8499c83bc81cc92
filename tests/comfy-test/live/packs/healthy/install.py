import subprocess

subprocess.run(["pip", "install", "iniconfig", "numpy"], check=True)
