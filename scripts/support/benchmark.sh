# shellcheck shell=bash
# Builds the benchmark's harness into $build/benchmarks.

# shellcheck source=scripts/support/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_onednn() {
  ONEDNN_ROOT=$cache/onednn
  [[ -e $ONEDNN_ROOT/lib/libdnnl.so ]] && return
  say "Installing oneDNN into $ONEDNN_ROOT"
  if has micromamba; then
    micromamba create --yes --quiet --prefix "$ONEDNN_ROOT" \
      --channel conda-forge 'onednn=3.*=omp*'
  else
    # Intel's later wheels are built for SYCL and TBB only.
    note "Intel's OpenMP wheels stop at oneDNN 3.2." \
      "For a current one, install micromamba or set ONEDNN_ROOT."
    install_python
    "$venv/bin/pip" install --quiet --prefix "$ONEDNN_ROOT" \
      onednn-devel-cpu-gomp==2023.2.0
  fi
}

# Call it after `build_targets`.
build_harness() {
  [[ -n ${ONEDNN_ROOT:-} ]] || install_onednn
  # GCC, because its OpenMP runtime is the one that oneDNN is linked to.
  quietly cmake -S "$root/benchmarks" -B "$build/benchmarks" -G Ninja \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DCMAKE_CXX_COMPILER=g++ -DLLVM_DIR="$(cmake_variable LLVM_DIR)" \
    -DONEDNN_ROOT="$ONEDNN_ROOT" -DQUANTIR_COMPILE="$build/bin/quant-compile"
  cmake --build "$build/benchmarks"
}
