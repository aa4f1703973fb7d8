import sys

from recqual.tools.main import main

sys.exit(main())
