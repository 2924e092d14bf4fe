#!/usr/bin/env bash
# Installs lvngsl in a new environment outside the checkout, and runs the main job of every command there.
#   scripts/check_package.sh wheel    a wheel, built from the source archive of the working tree
#   scripts/check_package.sh git      the last commit, through a git URL
# If LVNGSL_DATA names a directory with the benchmarks, it also trains LVN on MUTAG.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
benchmark_directory=${LVNGSL_DATA:+$(realpath "$LVNGSL_DATA")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH LVNGSL_DATA
export WANDB_MODE=offline WANDB_ERROR_REPORTING=false WANDB_{CONFIG,CACHE,DATA}_DIR=$scratch/wandb

"$checkout/scripts/create_environment.sh" env
export PATH=$scratch/env/bin:$PATH
case ${1:-wheel} in
  wheel)
    pip install --quiet build
    python -m build --quiet --outdir dist "$checkout"
    pip install --quiet --no-compile dist/lvngsl-*.whl
    ;;
  git) pip install --quiet --no-compile "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)" ;;
  *) echo "usage: $0 [wheel|git]" >&2 && exit 2 ;;
esac
pip check
ls env/lib/python*/site-packages/{lvngsl/py.typed,lvngsl-*.dist-info/licenses/LICENSE} >/dev/null

mkdir -p data/TOY/raw mine/rewiring
printf '1, 2\n3, 4\n' >data/TOY/raw/TOY_A.txt
printf '1\n1\n2\n2\n' >data/TOY/raw/TOY_graph_indicator.txt
printf '0\n1\n' >data/TOY/raw/TOY_graph_labels.txt
printf 'id,label\na,x\nb,y\nc,x\nd,y\ne,x\n' >nodes.csv
printf 'source,target\na,b\nb,c\nc,d\nd,e\n' >edges.csv
printf 'def unchanged(data):\n    return data\n' >mine/methods.py
printf '_target_: lvngsl.plugins.PyGTransform\ntransform: methods.unchanged\n' >mine/rewiring/unchanged.yaml

set -x
for command in env/bin/lvngsl-*; do "$command" --help >/dev/null; done
lvngsl-train -sc install=bash | grep complete
COMP_LINE='lvngsl-train rewiring=fo' lvngsl-train -sc query=bash | grep rewiring=fosr
lvngsl-data fetch tu:TOY
lvngsl-train --config-dir mine -m dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv \
  rewiring=none,lvn,unchanged split.count=2 train.max_epochs=2 workers=1
if [ -n "$benchmark_directory" ]; then
  lvngsl-train dataset=mutag rewiring=lvn data_dir="$benchmark_directory" output_dir=mutag | grep '50 splits'
fi
lvngsl-report outputs --baseline gcn --paper
lvngsl-analyze dataset=karate rewiring=lvn analysis=resistance
python -c 'import lvngsl; print(lvngsl.__version__, lvngsl.preset("lvn", "mutag"))'
