//! In `index.html`, text from a console or an egg stays text.

use super::rig::*;
use super::*;

#[track_caller]
fn assert_markup_is_text(rig: &Rig) {
    let page = rig.read("out/index.html");
    assert_has(&page, &quick_xml::escape::escape(console::MARKUP));
    assert!(!page.contains("<script"), "{page}");
}

#[test]
fn markup_in_an_egg_stays_text() {
    let rig = Rig::new();
    let flags = "--pods 2 --only \"power-off --pod 1\"";
    let ran = rig.explore(flags, "", "fly sits-out markup-in-egg");
    rig.only_finding(ran, "sends-a-different-egg.lost-pod");
    assert_markup_is_text(&rig);
}

#[test]
fn markup_in_a_consoles_output_stays_text() {
    let rig = Rig::new();
    rig.explore("--pods 1", "", "fly markup-in-output").fails(1);
    assert_markup_is_text(&rig);
}
