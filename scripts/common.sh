# shellcheck shell=bash
# Shared by the scripts of a checkout. `prepare` runs before every command, so it only looks;
# the slow work is in scripts/setup.

root=$(CDPATH='' cd -P -- "${BASH_SOURCE[0]%/*}/.." && pwd)
build=${LUNATILE_BUILD:-$root/build}
[[ $build == /* ]] || build=$PWD/$build
stamp=$build/inputs.stamp
wheels=$root/.deps/cuda
inputs=("$root"/{CMakeLists.txt,cmake,core,kernels_src,plugins})

# Absolute, so that a child process in another folder uses the same build.
export LUNATILE_BUILD=$build
export LUA_PATH="$root/lua/?.lua;$root/lua/?/init.lua;$build/lua/?.lua;${LUA_PATH:-;}"
[[ $LUA_PATH == *';;'* ]] || LUA_PATH+=';;' # ";;" stands for LuaJIT's default path

say() { printf 'lunatile: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

# has_modules NAME...: whether there is a LuaJIT that finds them all. Loading them would be slower.
has_modules() {
  LUA_INIT='' luajit -e "for name in ('$*'):gmatch('%S+') do
    if not package.searchpath(name, package.path) then os.exit(1) end
  end" 2>/dev/null
}

# Hopper's instructions need NVRTC 12 or later.
is_cuda_root() {
  local library
  [[ -f $1/include/cuda.h && -f $1/include/nvrtc.h ]] || return 1
  for library in "$1"/{lib64,lib,lib/*-linux-gnu}/libnvrtc.so.1[2-9]; do
    [[ -f $library ]] && return 0
  done
  return 1
}

# Sets cuda_root. LUNATILE_CUDA_ROOT names a toolkit, or is "pip" to pass over all of them.
find_cuda() {
  local nvcc candidates
  case ${LUNATILE_CUDA_ROOT:-} in
    pip) candidates=("$wheels") ;;
    /*) candidates=("$LUNATILE_CUDA_ROOT") ;;
    ?*) candidates=("$PWD/$LUNATILE_CUDA_ROOT") ;;
    *)
      nvcc=$(command -v nvcc) && nvcc=$(readlink -f -- "$nvcc")
      candidates=("${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /usr "$wheels")
      ;;
  esac
  for cuda_root in "${candidates[@]}"; do
    [[ $cuda_root ]] && is_cuda_root "$cuda_root" && return 0
  done
  return 1
}

# The configuration on one line, then each input. Comparing this whole, rather than asking what
# is newer, also notices deleted files and is not fooled by a clock that is off.
describe_inputs() {
  echo "$root $build $cuda_root $(command -v mpicc || true)"
  find "${inputs[@]}" ! -type d -printf '%p %s %T@\n' 2>/dev/null || true
}

is_built() {
  [[ -f $stamp && -f $build/liblunatile.so && -f $build/lua/lunatile/cdef.lua ]] &&
    find_cuda && [[ $(describe_inputs) == "$(cat -- "$stamp" 2>/dev/null)" ]]
}

# lacks_mpi [--test]: the specs need it, and so does a rank of several.
lacks_mpi() {
  [[ ${1:-} == --test || ${OMPI_COMM_WORLD_SIZE:-${SLURM_STEP_NUM_TASKS:-${PMI_SIZE:-1}}} != 1 ]] && ! has mpicc
}

has_readline() { LUA_INIT='' luajit -e 'require("ffi").load "libreadline.so.8"' 2>/dev/null; }

# wanted_extras [--test]: packages that only some specs need. Those specs skip themselves, so one
# attempt is enough, and a machine without a network does not wait for apt-get at every run.
wanted_extras() {
  [[ ${1:-} == --test && ! -e $build/extras.tried ]] || return 0
  has gnuplot || echo gnuplot-nox
  has tmux || echo tmux
  has_readline || echo libreadline8
}

# prepare [--test]: sets up and builds if need be. Stdin and stdout belong to the user's script.
prepare() {
  if lacks_mpi "$@" || [[ ${1:-} && $(wanted_extras "$@") ]] ||
    ! { has g++ && has_modules dkjson luassert ${1:+busted.runner} && is_built; }; then
    "$root/scripts/setup" "$@" </dev/null >&2
  fi
}

# install_packages DEBIAN_PACKAGE...: installs them, or exits with the command that would.
install_packages() {
  (($#)) || return 0
  local sudo=() hint="apt-get update && apt-get install -y $*"
  if ((EUID != 0)); then
    sudo=(sudo)
    [[ -t 2 ]] || sudo+=(-n) # nobody is there to type a password
    hint="sudo apt-get update && sudo apt-get install -y $*"
  fi
  if has apt-get && { ((EUID == 0)) || has sudo; }; then
    say "installing $*"
    local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    # One unreachable source fails the update, yet the packages may come from another.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" -o DPkg::Lock::Timeout=120 install -y --no-install-recommends "$@" >&2 && return 0
  fi
  die "cannot install missing packages. Run this, or your system's equivalent:"$'\n'"  $hint"
}
