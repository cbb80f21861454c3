CARGO ?= cargo

.PHONY: bench test system-packages

# Measures five workloads on every back end, prints a table and draws the charts.
bench: system-packages
	$(CARGO) run --release --package jitlab -- bench --quick

test:
	@scripts/install-system-packages --tests
	$(CARGO) test --workspace

system-packages:
	@scripts/install-system-packages
