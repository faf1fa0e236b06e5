perf:
	../../bootstrap perf

.PHONY: perf
