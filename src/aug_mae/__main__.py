from aug_mae.cli.main import main

if __name__ == "__main__":
    main()
