"""Incidents from the field. `vpodctl console` stands where your own console would."""

import pytest
from vpod import VpodError


def test_a_pod_that_dies_just_before_load_closes_the_gate(vpod):
    vpod.vpodctl("console", "query", "--all")
    vpod.pod(2).power_off()
    with pytest.raises(VpodError, match="pod 2"):
        vpod.vpodctl("console", "load", "--all")
    vpod.pods().verify(message="egg-file", times=0)


@pytest.mark.vpod(speed=10)
def test_a_hung_pod_strands_no_other(vpod):
    vpod.pod(3).add_fault("hang", state="loading-mission")
    with pytest.raises(VpodError, match="pod 3"):
        vpod.vpodctl("console", "mission", "--all", "--within", "2s")
    vpod.pods().verify(rules=["none-stranded"], faults_fired=True)


@pytest.mark.vpod(pods=3)
def test_a_dead_address_in_the_egg_hangs_the_other_pods(vpod, tmp_path):
    vpod.pods().set(wait_for_peers=True)
    vpod.pod(3).power_off()
    egg = tmp_path / "mission.egg"
    egg.write_text("[pilots]\n" + "".join(f"pilot={it}\n" for it in vpod.addresses))
    with pytest.raises(VpodError, match=vpod.pod(3).address):
        vpod.vpodctl("console", "load", "--pod=1,2", "--egg", egg, "--drive-clock", "--within=2s")
    with pytest.raises(VpodError, match="live-pilots is broken"):
        vpod.pods().verify(rules=["live-pilots"])
