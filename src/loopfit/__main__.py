from loopfit.cli.main import main

main()
