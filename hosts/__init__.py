"""Where processes run: the launcher, signals, CPU and facts about the machine."""
