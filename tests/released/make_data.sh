#!/bin/sh
# Has a released recrash write what users keep:  sh make_data.sh RECRASH PYTHON FOLDER
# RECRASH is that release's command. PYTHON is the system's, so that no private path is recorded.
set -e
out=$(realpath "$3") here=$(realpath "$(dirname "$0")") program=$1
work=/tmp/recrash-release-data
mkdir "$work" && cd "$work"
trap 'rm -rf "$work"' EXIT
"$2" -m venv --without-pip venv
recrash() {
    env -i HOME="$work" LANG=C.UTF-8 PATH="$work/venv/bin:/usr/bin:/bin" VIRTUAL_ENV="$work/venv" \
        "$program" "$@" || [ $? = 1 ]
}
cp "$here"/programs/* .
recrash run order.py -n 20
recrash explain order.py -o recipe.yaml
recrash minimize recipe.yaml -o small.py
recrash export order -o bundle
recrash run cells.yaml segfault.py login.py -n 3 --format json >run.json
recrash acknowledge "$(python3 -c 'import json
print(json.load(open("run.json"))["repros"][-2]["signatures"][0]["id"])')" \
    --note known --link https://example.com/1
recrash history --format json >history.json
recrash show 1 --format json >attempt.json
cp -R "$here"/../parse/logs logs
recrash classify logs/*.txt --format json | python3 -c 'import json, sys
for log in json.load(sys.stdin)["logs"]:
    print(log["path"], (log["signature"] or {}).get("id"), sep="\t")' >ids.tsv
tar czf store.tar.gz --owner=0 --group=0 -C results recrash
cp store.tar.gz bundle.tar.gz recipe.yaml run.json history.json attempt.json ids.tsv "$out"

# Failures whose ids a later release moves, each acknowledged and exported.
mkdir renamed renamed/bundles && cd renamed
cp "$here"/renamed/* .
recrash run ./*.py ./*.yaml -n 2 --format json >run.json
python3 -c 'import json
for repro in json.load(open("run.json"))["repros"]:
    print(repro["name"], repro["signatures"][0]["id"])' | while read -r name id; do
    recrash acknowledge "$id" --note known </dev/null
    recrash export "$name" -o "bundles/$name" </dev/null
done
tar czf "$out/renamed.tar.gz" --owner=0 --group=0 run.json results/recrash/recrash.db bundles/*.gz

# The explanation of a heap bug, from a release that has the guard allocator.
if recrash schema repro | grep -q guard; then
    mkdir ../heap && cd ../heap
    cp "$here"/../../benchmarks/native/in_c.c .
    include=$("$2" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    cc -w -g -O1 -shared -fPIC -I"$include" in_c.c -o in_c.so
    printf 'import in_c\nkept = [in_c.freed_twice(8) for _ in range(50)]\ndel kept\n' >twice.py
    recrash explain twice.py -n 8 --budget 5m --format json >explain.json
    tar czf "$out/heap.tar.gz" --owner=0 --group=0 explain.json results/recrash/recrash.db
fi
