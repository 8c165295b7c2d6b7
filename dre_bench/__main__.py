from dre_bench.cli.main import main

main()
