select json_build_object(
  'order', current_setting('operator.order'),
  'isStandby', pg_is_in_recovery(),
  'position', case
    when pg_is_in_recovery() then greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
    else pg_current_wal_flush_lsn()
  end - '0/0',
  'isStreaming', exists (select from pg_stat_wal_receiver where status = 'streaming'),
  'isStarved', not exists (select from pg_stat_wal_receiver)
    and exists (select from pg_stat_activity where wait_event = 'RecoveryRetrieveRetryInterval'),
  'replicas', (
    select coalesce(json_object_agg(application_name, json_build_object(
      'flushed', flush_lsn - '0/0', 'replayed', coalesce(replay_lsn - '0/0', 0)
    )), '{}')
    from pg_stat_replication where state = 'streaming' and flush_lsn is not null
  ),
  'counted', array(select application_name from pg_stat_replication where sync_priority > 0)
)
