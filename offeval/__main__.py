from offeval.cli.app import main

main()
