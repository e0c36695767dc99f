# A Pod's first process. It does what its last order says, and decides nothing about who leads.
#
# An order is a PostgreSQL configuration file that begins with "# EPOCH TERM DUTY SOURCE". The file `term` says to
# which primary's history the data belongs, and is 0 while a rewind has it in pieces.
set -eu
cd "$VOLUME"
export PGDATA=$VOLUME/data
server=

store_term() { echo "$1" >term.new && sync term.new && mv term.new term && sync .; }

start() {
  [[ -z $server ]] || return 0
  chmod 700 data
  # The lock of an earlier container names a process ID that may be in use again.
  rm -f data/postmaster.pid
  postgres --config-file="$VOLUME/order.conf" --listen-addresses="${BIND_ADDRESS:-*}" &
  server=$!
}

stop() {
  [[ -n $server ]] || return 0
  kill -INT "$server" || true
  wait "$server" || true
  server=
}
trap 'stop; exit' TERM INT

# New data is made beside the old, which goes only once the new is whole.
swap() { rm -rf old && { [[ ! -d data ]] || mv data old; } && mv new data && sync . && rm -rf old; }

create() {
  rm -rf new
  if [[ -n ${BACKUPS-} ]]; then
    backup=${BACKUP:-$(ls "$BACKUPS" | grep 'Z$' | tail -n 1)}
    [[ -n $backup && -d $BACKUPS/$backup ]] || { echo "there is no backup $backup to restore" >&2 && exit 1; }
    cp -R "$BACKUPS/$backup" new && chmod -R u=rwX,go= new
    pg_verifybackup new
  else
    initdb new --username=postgres --encoding=UTF8 --locale=C.UTF-8 --data-checksums --auth=reject --no-instructions --no-sync
  fi
  printf 'host %s all all scram-sha-256\n' all replication >new/pg_hba.conf
  postgres --single -D new -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null \
    <<<"alter role postgres password '${PGPASSWORD//\'/\'\'}'"
  sync -f new
  swap
}

# An address can pass to another Pod, so the source is asked for its term.
source_leads() {
  [[ $(psql "$remote" -Atc "select current_setting('operator.term') where not pg_is_in_recovery()") == "$term" ]]
}

rewind() {
  [[ -d data && $data_term != 0 ]] && store_term 0 || return 1
  local said status=0 unchanged='location ([0-9A-F/]+) on timeline ([0-9]+).*no rewind required'
  said=$(LC_ALL=C pg_rewind --target-pgdata=data --source-server="$remote" --config-file="$VOLUME/order.conf" 2>&1) || status=$?
  echo "$said"
  # pg_rewind overlooks WAL that a replica has received and not yet replayed.
  if [[ $said =~ $unchanged ]] &&
    pg_waldump --quiet --path=data/pg_wal --start="${BASH_REMATCH[1]}" --timeline="${BASH_REMATCH[2]}" --limit=1 2>/dev/null; then
    echo "there is WAL past the fork, so the data is copied anew"
    return 1
  fi
  return "$status"
}

clone() { rm -rf new && pg_basebackup --dbname="$remote" --pgdata=new --checkpoint=fast && touch new/standby.signal && swap; }

# The source is up and yet gives it no WAL: the replica is too far behind, or has forked.
is_stranded() {
  local waits="select count(*) from pg_stat_activity where wait_event = 'RecoveryRetrieveRetryInterval'"
  [[ $(psql -h "${BIND_ADDRESS:-localhost}" -Atc "$waits") == 1 ]] && source_leads
} 2>/dev/null

follow() {
  if [[ ! -d data || $data_term != "$term" ]]; then
    stop
    source_leads 2>/dev/null || return 0
    { rewind || clone; } && touch data/standby.signal && sync data && store_term "$term" || return 0
  elif ((SECONDS >= next_check)); then
    next_check=$((SECONDS + 5))
    if is_stranded; then strikes=$((strikes + 1)); else strikes=0; fi
    if ((strikes > 3)); then strikes=0 && stop && clone || true; fi
  fi
  start
}

next_check=0 strikes=0 in_force=
while sleep 0.2; do
  # If PostgreSQL ends by itself, so does the container.
  [[ -z $server ]] || kill -0 "$server"
  [[ -e order ]] || continue
  order=$(<order) data_term=0
  [[ ! -e term ]] || data_term=$(<term)
  read -r _ _ term duty source <<<"$order"
  remote="host=$source dbname=postgres keepalives_idle=5 keepalives_interval=2 keepalives_count=3"
  if [[ $order != "$in_force" ]]; then
    echo "${order%%$'\n'*}"
    [[ $duty != follow || $data_term == "$term" ]] || stop
    echo "$order" >order.conf.new && mv order.conf.new order.conf
    [[ -z $server ]] || pg_ctl reload --silent || continue
    in_force=$order
  fi
  case $duty in
  create | lead)
    [[ -d data || $duty == lead ]] || create
    [[ -d data ]] || continue
    [[ $data_term == "$term" ]] || store_term "$term"
    start
    ;;
  follow) follow ;;
  fence) if [[ -d data && $data_term == "$term" ]]; then start; else stop; fi ;;
  stop) stop ;;
  esac
done
