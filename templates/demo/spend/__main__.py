from spend.cli import run

print(run(), end="")
