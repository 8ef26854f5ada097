# shellcheck shell=bash
# Runs in a build's sandbox. Standard error is the build's log.
#   prepare DOCKERFILE -- ARG=VALUE...
#       Prints "from NAME" for each image that may be needed, and "cached ID" for each that is here.
#   build DOCKERFILE TARGET NO_CACHE [NAME ID]... -- ARG=VALUE...
#       Prints the image as an archive.
set -euo pipefail
shopt -s nullglob
step=$1 dockerfile=$2
shift 2

context=/build/context extras=/build/extras cache=/cache
export TMPDIR=$cache/tmp CONTAINERS_STORAGE_CONF=/build/storage.conf
fail() { echo "Error: $*" >&2 && exit 1; }

find_dockerfile() {
	local path
	for path in "$extras/Dockerfile" "$context/${dockerfile:-Dockerfile}" "$context/${dockerfile:-Containerfile}"; do
		[ ! -f "$path" ] || { dockerfile=$path && return; }
	done
	fail "the context has no file ${dockerfile:-Dockerfile}; add it, or name another"
}

# It finds the words that may name an image, with ARG's values put in. buildah judges the file.
list_images() {
	awk '
	function expand(word,    result, name, fallback) {
		while (match(word, /\$(\{[^}]*\}|[A-Za-z_][A-Za-z0-9_]*)/)) {
			result = result substr(word, 1, RSTART - 1)
			name = fallback = substr(word, RSTART + 1, RLENGTH - 1)
			word = substr(word, RSTART + RLENGTH)
			gsub(/^\{|:?[-+].*|\}$/, "", name)
			if (!sub(/^[^-]*-/, "", fallback) || !sub(/\}$/, "", fallback)) fallback = ""
			result = result (values[name] != "" ? values[name] : fallback)
		}
		return result word
	}
	function assign(pair, is_given,    name) {
		name = substr(pair, 1, index(pair, "=") - 1)
		if (is_given || !(name in values))
			values[name] = is_given ? substr(pair, length(name) + 2) : expand(substr(pair, length(name) + 2))
	}
	function offer(word) { if (!(tolower(word = expand(word)) in stages)) print "from " word }
	BEGIN { for (; ARGC > 2; ARGC--) assign(ARGV[ARGC - 1], 1) }
	NR == 1 { sub(/^\357\273\277/, "") }
	{ gsub(/[\r"\047]/, "") }
	/^[ \t]*#/ { next }
	sub(/[\\`][ \t]*$/, " ") { begun = begun $0; next }
	{ $0 = begun $0; begun = ""; verb = toupper($1) }
	verb == "ARG" { for (i = 2; i <= NF; i++) assign($i, 0) }
	verb == "FROM" {
		for (i = 2; $i ~ /^--/; i++) continue
		offer($i)
		if (NF > i + 1) stages[tolower($NF)]
	}
	verb == "COPY" || verb == "RUN" {
		for (i = 2; $i ~ /^--/; i++)
			if (match($i, /from=[^,]+/)) offer(substr($i, RSTART + 5, RLENGTH - 5))
	}' "$dockerfile" "$@"
}

prepare() {
	mv "$context/.sandboxer-build" "$extras" 2>/dev/null || mkdir "$extras"
	find_dockerfile
	if (($(df --output=pcent "$cache" | tr -dc 0-9) > 60)); then
		echo "Emptying the cache of layers, which is nearly full" >&2
		rm -rf "${cache:?}"/*
	fi
	rm -rf "$cache/incoming"
	mkdir -p "$TMPDIR" "$cache/own"
	printf '[storage]\ndriver = "overlay"\ngraphroot = "%s"\nrunroot = "/run/containers"\n' \
		"$cache/storage" >"$CONTAINERS_STORAGE_CONF"
	# A short name means the account's image, or else Docker Hub's, and no other registry's.
	rm -rf /etc/containers/registries.conf.d
	echo 'unqualified-search-registries = ["docker.io"]' >/etc/containers/registries.conf
	list_images "${@:2}"
	for id in "$cache"/own/*; do
		echo "cached ${id##*/}"
	done
}

# own has pairs of a name and an id. Each image keeps a name by its id, so that it outlasts its others.
name_own_images() {
	local wanted="${own[*]}" name id loaded
	[ "$wanted" != "$(cat "$cache/names" 2>/dev/null)" ] || return 0
	touch "$cache/names"
	xargs -n 2 <"$cache/names" | while read -r name id; do
		[ -z "$name" ] || buildah rmi "$name" >/dev/null 2>&1 || true
	done
	echo "$wanted unfinished unfinished" >"$cache/names"
	while read -r name id; do
		[ -n "$name" ] || continue
		if [ -e "$cache/own/$id" ]; then
			buildah tag "localhost/sandboxer-own:$id" "$name"
		else
			echo "Loading the image $name" >&2
			loaded=$(buildah pull --quiet "oci:$cache/incoming/$id:latest")
			buildah tag "$loaded" "localhost/sandboxer-own:$id" "$name"
			touch "$cache/own/$id"
			rm -rf "$cache/incoming/$id"
		fi
	done < <(xargs -n 2 <<<"$wanted")
	echo "$wanted" >"$cache/names"
}

build() {
	local options=(--target="$1" --no-cache="$2") own=() path
	for ((shift_by = 3; shift_by <= $#; shift_by++)); do
		[ "${!shift_by}" != -- ] || break
		own+=("${!shift_by}")
	done
	for pair in "${@:shift_by+1}"; do
		options+=(--build-arg="$pair")
	done
	for path in "$extras"/secrets/*; do
		options+=(--secret="id=${path##*/},src=$path")
	done
	for path in "$extras/dockerignore" "$context/.dockerignore"; do
		[ ! -f "$path" ] || { options+=(--ignorefile="$path") && break; }
	done
	find_dockerfile
	trap sync EXIT
	name_own_images
	# The steps stay in the sandbox's cgroup, under its limits.
	buildah build --layers --force-rm --format=docker --pull=missing --network=host \
		--runtime=crun --runtime-flag=cgroup-manager=disabled --identity-label=false \
		--iidfile=/build/id --file="$dockerfile" "${options[@]}" "$context" >&2 || exit 1
	buildah push --quiet "$(cat /build/id)" docker-archive:/dev/stdout || exit 1
}

"$step" "$@"
