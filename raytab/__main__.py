from raytab.cli import main

main()
