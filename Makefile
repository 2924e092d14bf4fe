BIN := .venv/bin
UV := scripts/uv.sh
EXPERIMENTS := $(basename $(notdir $(wildcard conf/experiment/*.yaml)))
# The pages and the files that they link to. They keep their relative paths, so a link works in the repository and the site.
SITE_SOURCES := README.md CHANGELOG.md LICENSE docs conf lvngsl/report/published.toml

.PHONY: run test test-slow install constraints lint docs reference benchmark gpu extend results $(EXPERIMENTS)

run: install ## Compare methods on two generated tasks
	$(BIN)/lvngsl-train experiment=demo output_dir=outputs/demo
	$(BIN)/lvngsl-report outputs/demo --baseline gcn

test: install ## Run the tests; with a GPU they run on it too
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not slow'

test-slow: install ## Run the slow tests, such as the Triton compilation and every pairing of methods
	$(BIN)/pytest -q -n 2 -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install ## Build the manual as a site in build/site; a broken link or anchor fails the build
	rm -rf build/manual build/site && mkdir -p build/manual
	tar -cf - $(SITE_SOURCES) | tar -xf - -C build/manual
	$(BIN)/zensical build --clean --strict
	$(BIN)/python -m scripts.check_site build/site

reference: install ## Regenerate docs/reference.md from the docstrings and conf/
	$(BIN)/python -m scripts.generate_reference

benchmark: install ## Time lvngsl beside stock PyG; pass options in ARGS
	$(BIN)/python -m scripts.benchmark $(ARGS)

gpu: test test-slow ## The tests, then both GPU backends beside the usual loop; pass options in ARGS
	$(BIN)/python -m scripts.benchmark.gpu $(ARGS)

$(EXPERIMENTS): install ## Run an experiment from scratch and write its report; pass overrides in ARGS
	$(BIN)/python -m scripts.reproduce run $@ $(ARGS)

extend: install ## Train the splits of EXPERIMENT that docs/results lacks, and merge them in
	$(BIN)/python -m scripts.reproduce extend $(EXPERIMENT) $(ARGS)

results: install ## Merge the result directories in FROM into docs/results, and update the docs
	$(BIN)/python -m scripts.reproduce merge $(FROM) $(if $(EXPERIMENT),--only $(EXPERIMENT))

install: .venv/installed

constraints: ## Pin the latest versions that pyproject.toml allows
	$(UV) pip compile --quiet --upgrade --extra dev --no-annotate --python-version $$(cat .python-version) \
		--python-platform x86_64-manylinux_2_28 --custom-compile-command 'make constraints' -o constraints.txt pyproject.toml

.venv/pyvenv.cfg: .python-version
	rm -rf .venv
	scripts/create_environment.sh .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable '.[dev]'
	touch $@
