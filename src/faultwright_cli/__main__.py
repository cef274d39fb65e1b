from faultwright_cli.main import main

main()
