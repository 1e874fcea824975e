#!/bin/sh
# Prints this node's policy for HTCondor's `include command`, from the last good copy that PoolPolicy gave it.
#
#   poolpolicy-pull [-r] [-t TOKEN_FILE] [-d FOLDER] URL
#   poolpolicy-pull -p [-t TOKEN_FILE] URL_OR_FILE
#
# With -p, for a starting pilot: print only its own site's policy, and delete the token or the file.
# With -r, for cron: fetch now, run condor_reconfig if the copy has changed, and report any problem.
# Needs curl, sha256sum and flock.

PATH=${PATH:+$PATH:}/usr/sbin:/usr/bin:/sbin:/bin
token_file=/etc/condor/poolpolicy-pull.token
folder=/var/lib/poolpolicy-pull
refresh=
pilot=

usage() { echo "Usage: poolpolicy-pull [-r | -p] [-t TOKEN_FILE] [-d FOLDER] URL" >&2; exit 2; }
while getopts prt:d: option; do
    case $option in
        p) pilot=yes ;;
        r) refresh=yes ;;
        t) token_file=$OPTARG ;;
        d) folder=$OPTARG ;;
        *) usage ;;
    esac
done
shift $((OPTIND - 1))
[ $# -eq 1 ] || usage

url=${1%/}
channel=$(basename "${url%/*}")
copy=$folder/$channel-${url##*/}

fail() { printf 'poolpolicy-pull: %s\n' "$1" >&2; exit 1; }

revision_of() { sed -n "1s/^# PoolPolicy channel $channel revision \([0-9]\{1,10\}\)\$/\1/p" "$1"; }

is_whole() { [ -f "$1" ] && [ "$(tail -n 1 "$1")" = "# sha256 $(sed '$d' "$1" | sha256sum | cut -c 1-64)" ]; }

# Every job's start and every tool reads the config too, so most reads must not wait on the network.
tried_lately() {
    age=$(($(date +%s) - $(cat "$copy.tried" || echo 0) + 0))
    [ "$age" -ge 0 ] && [ "$age" -lt 60 ]
}

# Whoever can alter the reply can run commands here as root, so plain HTTP must not leave this machine.
is_loopback() { printf '%s\n' "$url" | grep -Eqix 'http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?/.*'; }

fetch() (
    if is_loopback; then
        set -- --proto =http --noproxy '*'
    else
        case $url in https://*) ;; *) fail "$url is not an https:// address, so anyone could alter the reply." ;; esac
        set -- --proto =https
    fi
    [ -r "$token_file" ] || fail "Cannot read the token in $token_file. Run this as root."
    [ -z "$(find -H "$token_file" -perm -004)" ] || fail "Every job can read $token_file. Run chmod 600 on it."
    umask 022
    mkdir -p "$folder" || exit
    date +%s >"$copy.tried"
    # Private, so that no job can hold the lock.
    umask 077
    exec 9>>"$copy.lock"
    # The flock of busybox cannot wait for a limited time.
    tries=0
    until flock -n 9; do
        [ $((tries += 1)) -le 10 ] || fail "Another fetch holds $copy.lock."
        sleep 1
    done

    new=$copy.new
    trap 'rm -f "$new"' EXIT
    held=$(is_whole "$copy" && revision_of "$copy")
    # Through a pipe, since any user can see a command line.
    status=$(printf 'header = "Authorization: Bearer %s"\n' "$(tr -cd 'A-Za-z0-9_' <"$token_file")" |
        curl -q --config - --silent --show-error --max-time 8 --max-filesize 16777216 \
            "$@" --header "PoolPolicy-Revision: ${held:-0}" \
            --output "$new" --write-out '%{http_code}' --url "$url") || fail "No whole reply from $url."
    [ "$status" = 200 ] || fail "$url answered $status: $(head -n 1 "$new" | cut -c 1-200)"
    is_whole "$new" || fail "The reply from $url is cut short, or is not a policy."
    offered=$(revision_of "$new")
    [ -n "$offered" ] || fail "The reply from $url is another site's policy."
    if [ "${held:-0}" -gt "$offered" ]; then
        fail "The server offers revision $offered, older than $held. Publish again: the next one is numbered above it."
    fi
    chmod 644 "$new" && sync "$new" && mv -f "$new" "$copy"
)

# Jobs run as the pilot's user, so they can read whatever is left behind.
if [ -n "$pilot" ]; then
    folder=$(mktemp -d) || exit
    trap 'rm -rf "$folder"' EXIT
    copy=$folder/policy
    case $url in
        *://*) fetch; fetched=$?; used=$token_file ;;
        *) cat "$url" >"$copy"; fetched=$?; used=$url ;;
    esac
    rm -f "$used" || fail "Jobs could read $used. Give each pilot a copy of its own, which it may delete."
    [ "$fetched" = 0 ] || fail "No policy from $url."
    choice=$(sed -n '/^# Begin choice$/,/^# End choice$/{s/^#: //;p;}' "$copy")
    [ -n "$choice" ] || fail "$url cannot be divided by site. Use a file for all pilots, or publish a site to renew it."
    key=$(eval "$choice" && printf %s "$poolpolicy_key") || exit
    awk -v own="$key" '/^# Begin section / { other = $4 != own } !other; /^# End section$/ { other = 0 }' "$copy"
    exit
fi

if [ -n "$refresh" ]; then
    fetch
    fetched=$?
    # Against what the daemons were last told of, since any read of the config may have fetched the change.
    if is_whole "$copy" && seal=$(tail -n 1 "$copy") && [ "$seal" != "$(cat "$copy.told" 2>/dev/null)" ]; then
        condor_reconfig >/dev/null || fail "The policy has changed, but condor_reconfig failed."
        echo "$seal" >"$copy.told"
    fi
    exit $fetched
fi

# HTCondor takes a failure or a stray line for a broken config, and stops.
(tried_lately || fetch) >/dev/null 2>&1
if is_whole "$copy" 2>/dev/null; then
    cat "$copy"
elif [ "$channel" != pool ]; then
    echo 'PoolPolicyPullRule = false'
    echo 'PoolPolicyPullRuleText = "This node has never fetched its policy; poolpolicy-pull -r there says why"'
    echo 'STARTD_ATTRS = $(STARTD_ATTRS) PoolPolicyPullRule PoolPolicyPullRuleText'
    echo 'START = MY.PoolPolicyPullRule'
fi
