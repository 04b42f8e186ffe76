from spinperc.cli import main

main()
