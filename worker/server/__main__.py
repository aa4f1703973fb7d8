from recqual.worker.server.main import main

raise SystemExit(main())
