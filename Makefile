CARGO ?= cargo

.PHONY: bench test community fuzz memcheck notebooks release system-packages

# Measures five workloads on every back end, prints a table and draws the charts.
bench: system-packages
	$(CARGO) run --release --package jitlab -- bench --quick

test:
	@scripts/install-system-packages --tests
	$(CARGO) test --workspace

# Real projects' test suites and tools on every back end, with inference verified. It needs ../shared.
community: release
	scripts/check-community target/release/jitlab ../shared

# Generated programs and damaged input on fresh seeds, for hours.
fuzz: release
	scripts/fuzz

# Every hazard on every back end under Memcheck.
memcheck: release
	scripts/memcheck

# Opens the notebooks in JupyterLab.
notebooks: notebooks/.venv/ready
	notebooks/.venv/bin/jupyter lab notebooks

notebooks/.venv/ready: notebooks/requirements.txt
	@scripts/install-system-packages --notebooks
	python3 -m venv notebooks/.venv
	notebooks/.venv/bin/pip install --quiet --requirement $<
	touch $@

release: system-packages
	$(CARGO) build --release --package jitlab

system-packages:
	@scripts/install-system-packages
