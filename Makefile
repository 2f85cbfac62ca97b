# `make demo` and `make test` do their own set-up, in .tools.

PREFIX ?= $(HOME)/.local
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
CARGO_TARGET_DIR ?= target
CLI ?= tofu terraform

provider := terraform-provider-plugwire
built := $(CARGO_TARGET_DIR)/release
static := $(if $(filter Linux,$(shell uname)),-C target-feature=+crt-static)

.PHONY: demo test test-catalog test-swarm bench conformance soak fuzz lint generate release library install dist

# Runs examples/quickstart. CLI=tofu or CLI=terraform picks one CLI; KEEP=1 leaves the app running.
demo:
	@scripts/setup demo
	cargo build -p $(provider)
	@KEEP=$(KEEP) scripts/demo "$(CARGO_TARGET_DIR)/debug/$(provider)" $(CLI)

# Each end-to-end test runs an engine of its own, and often waits for it. Four keep two cores busy.
test:
	@scripts/setup test
	cargo build --workspace
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-4} cargo test --workspace

# Puts the built-in catalogue through its contracts. PULL=1 takes the official images, and so runs every entry.
# These tests wait much of the time, so more run at once.
test-catalog:
	@scripts/setup catalog
	$(if $(PULL),scripts/setup official)
	cargo build --workspace
	PLUGWIRE_OFFICIAL_IMAGES=$(PULL) RUST_TEST_THREADS=$${RUST_TEST_THREADS:-4} \
		cargo test --workspace --test catalog $(if $(PULL),-- --include-ignored)

# Each test starts two or three engines. They mostly wait, so three run at once, and those for both CLIs with one.
test-swarm:
	@scripts/setup test
	cargo build --workspace
	cargo test --workspace --test swarm -- --test-threads 3 --skip ::terraform

# Compares how Plugwire and Docker Compose load each project under CORPUS, or else the fixtures and examples.
conformance:
	@scripts/setup test
	PLUGWIRE_CORPUS="$(CORPUS)" cargo test --workspace --test conformance -- --nocapture

# A long run of the model test, a cut at every fault point, and backups of a 2 GB volume.
soak:
	@scripts/setup test
	cargo build --workspace
	PLUGWIRE_SOAK_STEPS=$${PLUGWIRE_SOAK_STEPS:-400} cargo test --workspace --test e2e model::
	PLUGWIRE_FAULT_STRIDE=1 cargo test --workspace --test e2e interruption:: -- --nocapture --test-threads 2
	PLUGWIRE_BACKUP_MB=$${PLUGWIRE_BACKUP_MB:-2048} cargo test --workspace --test e2e command::recovery::a_lost -- --nocapture

# The figures in docs/performance.md. ONLY="peers growth" picks workloads, and ROUNDS=1 is quicker.
bench: release
	@scripts/setup bench
	cargo bench -p plugwire-tests --bench converge -- $(ONLY)
	$(if $(ONLY),,cargo bench -p plugwire-ffi --bench core)

# Ten minutes for each parser. ONLY="tokens c" picks some.
fuzz:
	scripts/fuzz $(ONLY)

lint:
	@scripts/setup lint
	@scripts/lint

# Rewrites the files that are made from the code: the C header and the reference pages.
generate:
	@scripts/setup test
	cargo build --workspace
	PLUGWIRE_REGENERATE=1 cargo test --workspace _current

# On Linux both programs are static, so that they run on any distribution.
release:
	cargo rustc --release --locked -p $(provider) --bin $(provider) -- $(static)
	cargo rustc --release --locked -p plugwire --bin plugwire -- $(static)

library:
	cargo build --release --locked -p plugwire-ffi

install: release library
	scripts/install-tools "$(built)" "$(PREFIX)"
	scripts/mirror "$(built)/$(provider)" "$(PLUGIN_DIR)"

# The files of a release, for this platform. GPG_KEY=ID signs the checksums.
dist: release library
	scripts/dist "$(built)" dist
