use bide_http::testing::{Call, Client, Host};

use super::*;

fn open_room(backlog: usize) -> (&'static Room, Host) {
    let room = forever(Room::new(backlog));
    let host = Host::new(app(room).unwrap());
    (room, host)
}

fn join_by_events(host: &Host) -> Client {
    let client = host.connect();
    client.send(Call::get("/events"));
    client
}

fn join_by_socket(host: &Host) -> Client {
    let client = host.connect();
    client.send(
        Call::get("/socket")
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
    );
    assert_eq!(client.reply().status(), 101);
    client
}

#[test]
fn a_line_said_either_way_is_heard_both_ways() {
    let (_room, host) = open_room(BACKLOG);
    let (events, socket) = (join_by_events(&host), join_by_socket(&host));
    assert_eq!(
        host.fetch(Call::post("/say").body("a\n\nid: 1")).status(),
        204
    );
    // A text frame of three bytes, under a mask of zeros.
    socket.send(b"\x81\x83\0\0\0\0<b>");

    assert_eq!(socket.read_all(), b"\x81\x08a\n\nid: 1\x81\x03<b>");
    let heard = events.peek_reply().unwrap();
    assert_eq!(
        heard.text(),
        "data: a\ndata: \ndata: id: 1\n\ndata: <b>\n\n"
    );
}

#[test]
fn a_line_that_is_too_long_or_not_text_is_refused() {
    let (_room, host) = open_room(BACKLOG);
    let say = |line: &[u8]| host.fetch(Call::post("/say").body(line)).status();
    assert_eq!(say(&[b'x'; MAX_LINE_BYTES + 1]), 413);
    assert_eq!(say(b"\xff"), 400);

    let socket = join_by_socket(&host);
    socket.send(b"\x82\x80\0\0\0\0");
    assert_eq!(socket.read_all(), b"\x88\x17\x03\xebthis room is for text");
}

#[test]
fn a_member_who_falls_behind_is_told() {
    let (room, host) = open_room(1);
    let socket = join_by_socket(&host);
    for line in ["a", "b", "c"] {
        room.publish(line.into());
    }
    assert_eq!(socket.read_all(), b"\x81\x10(2 lines missed)\x81\x01c");
}

#[test]
fn members_who_leave_are_forgotten() {
    let (room, host) = open_room(BACKLOG);
    let members = (join_by_events(&host), join_by_socket(&host));
    assert_eq!(room.subscriber_count(), 2);
    drop(members);
    assert_eq!(room.subscriber_count(), 0);
}

#[test]
fn the_last_lines_of_a_member_who_leaves_are_all_heard() {
    let (_room, host) = open_room(BACKLOG);
    let (leaver, stayer) = (join_by_socket(&host), join_by_socket(&host));
    leaver.send_and_half_close(b"\x81\x81\0\0\0\0x".repeat(20));
    assert_eq!(stayer.read_all(), b"\x81\x01x".repeat(20));
}
