from recqual.serving.client.main import main

raise SystemExit(main())
