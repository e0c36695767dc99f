# Stores the order $2, unless one from a later epoch than $1 has come first. supervisor.sh carries it out.
set -eu
cd "$VOLUME"
exec 9>order.lock
flock 9
if [[ -e order ]] && read -r _ epoch _ <order && ((epoch > $1)); then exit 3; fi
printf '%s' "$2" >order.new
sync order.new
mv order.new order
sync .
