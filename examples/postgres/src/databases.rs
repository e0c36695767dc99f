//! A `PostgresDatabase` is a database that only its owner may enter.

use trimtab_sdk::prelude::*;

use crate::access;
use crate::api::PostgresDatabase;
use crate::sql::{identifier, literal};

pub fn reconcile(cx: &Context, database: &PostgresDatabase) -> Result<()> {
    let name = access::sql_name(database, &database.name_any())?;
    let (quoted, owner) = (identifier(&name), identifier(&access::sql_name(database, &database.spec.owner)?));
    access::with_primary(cx, &access::require(cx, database, &database.spec.cluster)?, |primary| {
        if primary.query(&format!("select 1 from pg_database where datname = {}", literal(&name)))?.is_none() {
            // Closed at first, as every role may enter a new database.
            primary.query(&format!("create database {quoted} owner {owner} allow_connections false"))?;
        }
        let alter = format!("alter database {quoted}");
        let close = format!("revoke all on database {quoted} from public");
        primary.query(&format!("{alter} owner to {owner}; {close}; {alter} allow_connections true")).map(drop)
    })?;
    cx.set_condition(Condition::ready("Available", format!("the database is {name}")))
}

pub fn finalize(cx: &Context, database: &PostgresDatabase) -> Result<Cleanup> {
    let name = access::sql_name(database, &database.name_any());
    if let (Ok(name), Some(cluster)) = (name, access::find(cx, database, &database.spec.cluster)?) {
        let statement = format!("drop database if exists {} with (force)", identifier(&name));
        access::with_primary(cx, &cluster, |primary| primary.query(&statement).map(drop))?;
    }
    Ok(Cleanup::Done)
}
