from radkin.cli import main

main()
