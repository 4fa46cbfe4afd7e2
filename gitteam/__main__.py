from gitteam.cli.main import main

main()
