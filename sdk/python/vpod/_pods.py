"""Commands on pods."""

import secrets

from google.protobuf.field_mask_pb2 import FieldMask
from typing_extensions import Unpack

from . import _messages as messages
from . import _words as words
from ._checks import Checks
from ._errors import warn_of
from ._selection import Selection
from .v1 import clock_service_pb2 as clock
from .v1 import fault_service_pb2 as faults
from .v1 import fleet_service_pb2 as fleet
from .v1 import power_service_pb2 as power
from .v1 import site_service_pb2 as site
from .v1.egg_service_pb2 import GetEggRequest, GetEggResponse
from .v1.fault_pb2 import Trigger
from .v1.pod_pb2 import Pod

__tracebackhide__ = True


class AddedFault:
    """A fault that is in place."""

    def __init__(self, selection: Selection, ids: list[int]) -> None:
        self._selection, self._ids = selection, dict(zip(selection.parts, ids, strict=True))

    def remove(self) -> str:
        """Takes it away, and frees whatever it holds."""
        responses = self._selection.on_each(
            lambda it, pods: it.call(faults.RemoveFaultRequest(pods=pods, id=self._ids[it]))
        )
        return self._selection.cursor_of(responses)


class PodSet(Checks):
    """Some pods. A command returns once its effects hold, with the cursor of that moment."""

    @property
    def addresses(self) -> list[str]:
        """Where a console finds them."""
        return [it.address for it in self._selection.members]

    def power_on(self) -> str:
        """Switches them on, so that their ports accept."""
        return self._selection.command(power.PowerOnRequest)

    def power_off(self) -> str:
        """Switches them off, so that their ports refuse."""
        return self._selection.command(power.PowerOffRequest)

    def reboot(self) -> str:
        """Switches them off. They come on again by themselves."""
        return self._selection.command(power.RebootRequest)

    def start_game(self) -> str:
        """Starts the game of pods that are on."""
        return self._selection.command(power.StartGameRequest)

    def stop_game(self) -> str:
        """Ends the game alone, as a crash would."""
        return self._selection.command(power.StopGameRequest)

    def reset(self) -> str:
        """Returns running games to WaitingForEgg."""
        return self._selection.command(power.ResetGameRequest)

    def restore(self, *, wipe: bool = False) -> str:
        """Returns them to how they were at the start. `wipe` also drops keys, apps and games."""
        responses = self._selection.call(
            fleet.RestoreRequest, wipe_key=wipe, wipe_apps=wipe, wipe_games=wipe
        )
        for response in responses:
            warn_of(response.warnings)
        return self._selection.cursor_of(responses)

    def set(self, **settings: Unpack[words.Settings]) -> str:
        """Changes settings, as in `set(game="bt", loading_time=0.2)`."""
        values, paths = messages.settings(settings)
        return self._selection.command(
            fleet.UpdateSettingsRequest, settings=values, update_mask=FieldMask(paths=paths)
        )

    def provision(self, key: bytes | None = None) -> bytes:
        """Gives them a session key of 32 bytes, by default a random one, and returns it."""
        key = secrets.token_bytes(32) if key is None else key
        self._selection.command(site.ProvisionRequest, key=key)
        return key

    def reprovision(self) -> str:
        """Drops the key and the registered apps."""
        return self._selection.command(site.ReprovisionRequest)

    def add_fault(
        self,
        kind: words.FaultKind,
        *,
        on: str | None = None,
        after: words.Duration | None = None,
        while_state: words.MissionState | None = None,
        skip: int = 0,
        times: int | None = None,
        probability: float | None = None,
        link: words.Link | None = None,
        direction: words.Direction | None = None,
        **options: Unpack[words.FaultOptions],
    ) -> AddedFault:
        """As `vpodctl fault add`, whose --in is `state` here, and whose --for is `duration`."""
        event = {} if on is None else messages.named_event(on)
        moment = {f"on_{name}": it for name, it in event.items()}
        counts = {"skip": skip, "times": times, "probability": probability}
        trigger = messages.build(Trigger, **moment, **counts, delay=after, while_state=while_state)
        fault = messages.fault(kind, options, trigger, link=link, direction=direction)
        added = self._selection.call(faults.AddFaultRequest, fault=fault)
        return AddedFault(self._selection, [it.fault.id for it in added])

    def clear_faults(self) -> str:
        """Removes every fault."""
        return self._selection.command(faults.ClearFaultsRequest)

    def pause_clock(self) -> str:
        """Stops their clocks."""
        return self._selection.command(clock.PauseClockRequest)

    def resume_clock(self) -> str:
        """Lets their clocks run."""
        return self._selection.command(clock.ResumeClockRequest)

    def set_clock_speed(self, speed: float) -> str:
        """Makes their clocks run so many times faster than real time."""
        return self._selection.command(clock.SetClockSpeedRequest, speed=speed)

    def advance_clock(self, time: words.Duration | None = None, *, until_idle: bool = False) -> str:
        """Moves their clocks by `time`, or until they wait for something other than time."""
        if until_idle == (time is not None):
            raise ValueError("give either a time or until_idle=True")
        return self._selection.command(
            clock.AdvanceClockRequest, duration=time, until_idle=until_idle or None
        )


class PodHandle(PodSet):
    """One pod."""

    @property
    def address(self) -> str:
        """Where a console finds it."""
        return self.addresses[0]

    def status(self) -> Pod:
        """All that is true of it now."""
        [it] = self._selection.members
        status: Pod = it.server.call(fleet.GetPodRequest(pod=it.number)).pod
        return status

    def egg(self) -> GetEggResponse:
        """Its last whole egg."""
        [it] = self._selection.members
        egg: GetEggResponse = it.server.call(GetEggRequest(pod=it.number))
        return egg
