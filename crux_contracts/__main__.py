from crux_contracts.cli.main import main

main()
