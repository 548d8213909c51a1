# shellcheck shell=bash
# Corpora that come as Debian packages. They are unpacked without being installed, on any Unix with ar and tar.

# unpack_debian_packages FOLDER PATH SHA256 [PATH SHA256 ...]: unpacks the packages together into FOLDER. Each PATH is
# in Debian's pool/main/. The packages are kept beside FOLDER, and only the missing ones are downloaded.
unpack_debian_packages() {
  local folder=$1 package
  shift
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial"
  while (($#)); do
    package=$(dirname "$folder")/${1##*/}
    if [[ ! -f $package ]]; then
      curl --fail --location --output "$package.partial" "http://deb.debian.org/debian/pool/main/$1"
      mv "$package.partial" "$package"
    fi
    if [[ $(openssl dgst -sha256 -r <"$package") != "$2 "* ]]; then
      echo "error: $package is damaged: delete it, and run this again" >&2
      exit 1
    fi
    ar p "$package" data.tar.xz | tar -xJf - -C "$folder.partial"
    shift 2
  done
  _move_new "$folder.partial" "$folder"
  rm -rf "$folder.partial"
}

# festvox_ru_folder DL_DIR: prints where the recordings, transcripts and phone labels of festvox-ru are.
festvox_ru_folder() {
  echo "$1/festvox-ru/usr/share/festival/voices/russian/msu_ru_nsh_clunits"
}

# download_festvox_ru DL_DIR
download_festvox_ru() {
  [[ -d $(festvox_ru_folder "$1") ]] || unpack_debian_packages "$1/festvox-ru" \
    f/festvox-ru/festvox-ru_0.5+dfsg-6_all.deb 21ef3f0f2978ecf2e2eddb367cb0ff4a72572196d28dc69feb84f4177af5e6c4
}

# _move_new SOURCE TARGET: moves what TARGET lacks into it, and leaves what it has as it is.
_move_new() {
  local path
  if [[ ! -e $2 && ! -L $2 ]]; then
    mv "$1" "$2"
  elif [[ -d $1 && ! -L $1 ]]; then
    for path in "$1"/*; do
      [[ ! -e $path ]] || _move_new "$path" "$2/${path##*/}"
    done
  fi
}
