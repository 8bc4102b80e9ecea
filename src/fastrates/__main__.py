import sys

from fastrates.cli import main

sys.exit(main())
