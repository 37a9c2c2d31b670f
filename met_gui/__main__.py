from met_gui.cli import main

main()
