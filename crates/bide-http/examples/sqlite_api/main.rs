//! A JSON API for notes, kept in SQLite. Queries run on the blocking pool, so a slow one holds up
//! nothing but other queries.
//!
//! ```sh
//! API_TOKEN=sesame cargo run --example sqlite_api --features json,middleware -- notes.db
//! curl -H 'authorization: Bearer sesame' --json '{"text":"milk"}' localhost:8080/api/notes
//! ```

#[cfg(test)]
mod tests;

use std::env;

use bide_http::middleware::Auth;
use bide_http::sync::Lock;
use bide_http::{
    Error, Handler, Request, Response, Router, Server, StatusCode, blocking, forever, waits,
};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize};

const PAGE: u32 = 100;

type Database = Lock<Connection>;

#[derive(Deserialize)]
struct Draft {
    text: String,
}

#[derive(Serialize)]
struct Note {
    id: i64,
    text: String,
}

impl Note {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            text: row.get("text")?,
        })
    }
}

fn main() -> Result<(), Error> {
    let (Ok(token), Some(path)) = (env::var("API_TOKEN"), env::args_os().nth(1)) else {
        return Err(Error::other(
            "usage: API_TOKEN=SECRET sqlite_api DATABASE_FILE",
        ));
    };
    let app = app(forever(open(Connection::open(path)?)?), &token)?;
    let server = Server::from_env()?.drain_on_signals();
    server.on_event(|event| eprintln!("{event}")).serve(app)?;
    Ok(())
}

fn open(connection: Connection) -> rusqlite::Result<Database> {
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)",
    )?;
    Ok(Lock::new(connection))
}

fn app(db: &'static Database, token: &str) -> Result<impl Handler + use<>, Error> {
    let mut api = Router::new();
    api.layer(Auth::bearer_token("notes", token)?);
    api.get("/notes", waits(move |req| search(req, db)));
    api.post("/notes", waits(move |req| create(req, db)));
    api.get("/notes/{id}", waits(move |req| read(req, db)));

    let mut app = Router::new();
    app.get("/health", |_req| Response::text("ok\n"));
    app.mount("/api", api.freeze()?);
    Ok(app.freeze()?)
}

/// A page of the notes that contain `?q=`, from `?after=` an id. It may scan the whole table.
fn search(req: &Request<'_>, db: &Database) -> Result<Response, Error> {
    let part = req.query("q").unwrap_or_default().into_owned();
    let after: i64 = req.parse_query("after")?.unwrap_or(0);
    let notes: Vec<Note> = query(db, move |db| {
        let sql = "SELECT * FROM notes WHERE id > ? AND instr(text, ?) ORDER BY id LIMIT ?";
        db.prepare(sql)?
            .query_map((after, part, PAGE), Note::from_row)?
            .collect()
    })?;
    Ok(Response::json(&notes))
}

fn create(req: &Request<'_>, db: &Database) -> Result<Response, Error> {
    let Draft { text } = req.json_up_to(64 * 1024)?;
    let note = query(db, move |db| {
        db.execute("INSERT INTO notes (text) VALUES (?)", [&text])?;
        Ok(Note {
            id: db.last_insert_rowid(),
            text,
        })
    })?;
    let created = Response::json(&note).with_status(StatusCode::CREATED);
    Ok(created.with_header("location", format!("/api/notes/{}", note.id)))
}

fn read(req: &Request<'_>, db: &Database) -> Result<Response, Error> {
    let id: i64 = req.parse_param("id")?;
    let note = query(db, move |db| {
        db.query_row("SELECT * FROM notes WHERE id = ?", [id], Note::from_row)
            .optional()
    })?;
    let note = note.ok_or_else(|| Error::new(StatusCode::NOT_FOUND, "no such note"))?;
    Ok(Response::json(&note))
}

/// Requests queue for the connection on the loop, where waiting takes no thread. The guard goes
/// with the job, so the connection stays taken even if the client leaves in the middle.
fn query<T: Send + 'static>(
    db: &Database,
    job: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let connection = db.lock()?;
    Ok(blocking(move || job(&connection))??)
}
