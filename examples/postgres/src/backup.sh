# A backup gets its name only once it is whole, and old ones go only after that.
set -euo pipefail
cd "$BACKUPS"
rm -rf partial
pg_basebackup --pgdata=partial --checkpoint=fast
pg_verifybackup partial
name=$(date -u +%Y%m%dT%H%M%SZ)
mv -T partial "$name"
sync .
echo "made the backup $name"
ls | grep 'Z$' | head -n "-$KEEP" | xargs -r rm -rf
