# Each target first fetches the tools that it needs and this machine lacks, into .tools/.

# Not `?=`, since some shells export their own PROMPT.
PROMPT = Alan Turing theorized that computers would one day become
export PROMPT

.PHONY: run build test test-server test-python quantised compat ptx standalone bench figures check-figures gpu-bundle dist check-dist wheel api check-api lint
.NOTPARALLEL:

# Continues PROMPT with GPT-2. ARGS go to `tilegpt generate`.
run:
	@scripts/with rust-src -- cargo run --release -- generate $(ARGS) -- "$$PROMPT"

# Leaves target/release/tilegpt.
build:
	scripts/with rust-src -- cargo build --release

# Every test that needs neither a GPU nor PyTorch, or those in Rust whose names hold FILTER.
test: ptx
	scripts/with rust-src -- cargo test --release --workspace --features gpu-kernels/handwritten -- $(FILTER)
	$(if $(FILTER),,$(MAKE) test-server)

# The server's tests, which use it through Python's clients, or those whose names hold FILTER.
test-server:
	scripts/with rust-src clients -- scripts/test-server $(if $(FILTER),-k '$(FILTER)')

# The tests of the wheel and of kernels in Python, or those whose names hold FILTER. They fetch PyTorch and Ray.
test-python: quantised
	scripts/with rust-src pytorch -- scripts/test-python $(if $(FILTER),-k '$(FILTER)')

# Leaves target/quantised/: SmolLM2 as GGUF, and a tiny checkpoint in each quantised format.
quantised: target/quantised/expected.json
target/quantised/expected.json: $(wildcard tests/quantised/*.*)
	scripts/with pytorch quantisers -- python tests/quantised/make.py $(@D)

# The releases' frozen tests, in compat/, or those whose names hold FILTER.
compat:
	scripts/with rust-src -- scripts/check-compat $(FILTER)

# Assembles the kernels, or those whose names hold KERNEL, and checks the machine code.
ptx:
	scripts/with rust-src cuda -- scripts/check-ptx $(KERNEL)

# Builds and runs a copy of examples/standalone against the last commit, as a user would.
standalone:
	scripts/with rust-src -- scripts/check-standalone

bench:
	scripts/with rust-src -- cargo bench -p tile-benches -- $(FILTER)

# Updates the docs' charts and tables from benches/results.
figures:
	scripts/figures

check-figures:
	scripts/figures --check

# Leaves dist/gpu/, for a GPU machine with no Rust and no network. FROZEN=1 adds the frozen tests.
gpu-bundle:
	scripts/with rust-src -- scripts/gpu-bundle

# Leaves dist/tilegpt-VERSION-TARGET.tar.gz.
dist:
	scripts/with rust-src -- scripts/dist

# Unpacks that archive outside the checkout, checks what the program needs, and runs it.
check-dist:
	scripts/with rust-src -- scripts/check-dist

# Leaves dist/tilegpt-VERSION-cp310-abi3-PLATFORM.whl.
wheel:
	scripts/with rust-src maturin -- scripts/wheel

# Updates the listings of the public API, in api/.
api:
	scripts/with rust-src -- scripts/api

check-api:
	scripts/with rust-src -- scripts/api --check

lint:
	scripts/with rust-src linters -- scripts/lint
