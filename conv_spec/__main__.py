"""`python -m conv_spec` is the `conv-spec` command."""

from conv_spec.cli.app import main

if __name__ == "__main__":
    main()
