# `make demo` and `make test` do their own set-up, in .tools.

PREFIX ?= $(HOME)/.local
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
CARGO_TARGET_DIR ?= target
CLI ?= tofu terraform

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
provider := terraform-provider-plugwire
release := $(CARGO_TARGET_DIR)/release
shared := $(if $(filter Darwin,$(shell uname)),dylib,so)

.PHONY: demo test bench conformance soak lint generate install

# Runs examples/quickstart. CLI=tofu or CLI=terraform picks one CLI; KEEP=1 leaves the app running.
demo:
	@scripts/setup demo
	cargo build -p $(provider)
	@KEEP=$(KEEP) scripts/demo "$(CARGO_TARGET_DIR)/debug/$(provider)" $(CLI)

# Each end-to-end test runs an engine of its own, so only two run at once.
test:
	@scripts/setup test
	cargo build --workspace
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-2} cargo test --workspace

# Compares how Plugwire and Docker Compose load each project under CORPUS, or else the fixtures and examples.
conformance:
	@scripts/setup test
	PLUGWIRE_CORPUS="$(CORPUS)" cargo test -p plugwire-tests --test conformance -- --nocapture

# A long run of the model test, and backups of a 2 GB volume.
soak:
	@scripts/setup test
	cargo build --workspace
	PLUGWIRE_SOAK_STEPS=$${PLUGWIRE_SOAK_STEPS:-400} cargo test -p plugwire-tests --test e2e model::
	PLUGWIRE_BACKUP_MB=$${PLUGWIRE_BACKUP_MB:-2048} cargo test -p plugwire-tests --test e2e command::recovery::a_lost -- --nocapture

# The figures in docs/performance.md.
bench:
	@scripts/setup test
	cargo build --release -p plugwire -p $(provider)
	cargo bench -p plugwire-ffi -p plugwire-tests --bench merge --bench converge

lint:
	@scripts/setup lint
	@scripts/lint

# Rewrites the files that are made from the code: the C header and the reference pages.
generate:
	@scripts/setup test
	cargo build --workspace
	PLUGWIRE_REGENERATE=1 cargo test --workspace _current

install:
	cargo build --release --locked -p plugwire -p plugwire-ffi -p $(provider)
	install -d "$(PREFIX)/bin" "$(PREFIX)/include" "$(PREFIX)/lib/pkgconfig"
	install "$(release)/plugwire" "$(PREFIX)/bin"
	install -m 644 "$(release)/libplugwire.$(shared)" "$(release)/libplugwire.a" "$(PREFIX)/lib"
	install -m 644 ffi/include/plugwire.h "$(PREFIX)/include"
	sed -e "s|@PREFIX@|$$(cd "$(PREFIX)" && pwd)|g" -e 's|@VERSION@|$(version)|g' ffi/plugwire.pc.in \
		>"$(PREFIX)/lib/pkgconfig/plugwire.pc"
	scripts/mirror "$(release)/$(provider)" "$(PLUGIN_DIR)"
