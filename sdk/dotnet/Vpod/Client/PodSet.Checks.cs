using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

// What a test asks of pods: waits, checks and events.
public partial class PodSet
{
    /// <summary>The present moment, for the argument <c>after</c>. Each command returns its own too.</summary>
    public Task<string> CursorAsync() => Selection.CommandAsync((api, _) => api.GetServerAsync(new()), it => it.Cursor);

    /// <summary>Waits, by default for 30 s, for one condition, which may also have held at any moment since <paramref name="after"/>.</summary>
    public Task<string> WaitAsync(
        MissionState? state = null, Power? power = null, bool? gameRunning = null, bool? consoleConnected = null, bool? eggKept = null,
        bool? provisioned = null, string? appRegistered = null, string? appRunning = null, InstallPhase? installPhase = null,
        double? volume = null, MungaMessage? message = null, string? method = null, EventKind? kind = null, string? text = null,
        bool negate = false, bool any = false, string? after = null, TimeSpan? within = null)
    {
        EventPattern? happening = (message, method, kind, text) == default ? null
            : new() { Message = message ?? default, Method = method ?? "", Kind = kind ?? default, Text = text ?? "" };
        object?[] subjects = [state, power, gameRunning, consoleConnected, eggKept, provisioned, appRegistered, appRunning, installPhase, volume, happening];
        if (subjects.Count(it => it is not null) != 1)
        {
            throw new ArgumentException("a wait takes exactly one condition");
        }
        if (any)
        {
            Selection.OnlyPart(nameof(any));
        }
        var condition = new Condition
        {
            State = state,
            Power = power,
            GameRunning = gameRunning,
            ConsoleConnected = consoleConnected,
            EggKept = eggKept,
            Provisioned = provisioned,
            AppRegistered = appRegistered,
            AppRunning = appRunning,
            InstallPhase = installPhase,
            Volume = volume,
            Event = happening,
            Negate = negate,
        };
        return Selection.CommandAsync(
            (api, pods) => api.WaitAsync(new() { Pods = pods, Condition = condition, Any = any, AfterCursor = Selection.Position(after, api), Timeout = within }),
            it => it.Cursor);
    }

    /// <summary>Checks each pod's past since its last restore, or <paramref name="after"/>, as vpodctl verify does. Pilots are addresses.</summary>
    public async Task VerifyAsync(
        IReadOnlyList<Rule>? rules = null, TimeSpan? checkedWithin = null, MungaMessage? message = null, string? method = null,
        MissionState? state = null, EventKind? kind = null, string? text = null, uint? times = null, uint? atLeast = null, uint? atMost = null,
        IReadOnlyList<string>? order = null, IReadOnlyList<string>? eggFields = null, IReadOnlyList<string>? noEggFields = null,
        IReadOnlyList<string>? eggPilots = null, bool faultsFired = false, bool nothingUnexpected = false, string? after = null, TimeSpan? within = null,
        InstallPhase? installPhase = null, uint? flew = null, TimeSpan? polledWithin = null, uint? maxConnections = null, uint? maxRate = null)
    {
        after ??= Selection.Scope.VerifyStart;
        EventPattern?[] named =
        [
            message is null ? null : new() { Message = message.Value },
            method is null ? null : new() { Method = method },
            state is null ? null : new() { State = state.Value },
            installPhase is null ? null : new() { InstallPhase = installPhase.Value },
            kind is null ? null : new() { Kind = kind.Value },
            text is null || (message, method, state, installPhase, kind) != default ? null : new(),
        ];
        List<EventPattern> events = [.. named.OfType<EventPattern>()];
        events.ForEach(it => it.Text = text ?? "");
        if (times.HasValue && (atLeast ?? atMost).HasValue)
        {
            throw new ArgumentException("times excludes atLeast and atMost");
        }
        if (events.Count == 0 && (times ?? atLeast ?? atMost).HasValue)
        {
            throw new ArgumentException("say what to count, with message, method, state, installPhase, kind or text");
        }
        Expectation?[] all =
        [
            .. events.Select(it => new Expectation { Count = new() { Event = it, AtLeast = times ?? atLeast, AtMost = times ?? atMost } }),
            order is null ? null : new() { Order = new() { Events = [.. order.SelectMany(it => it.Split(',')).Select(Words.NamedEvent)] } },
            .. (eggFields ?? []).Select(it => new Expectation { EggField = Words.EggField(it, false) }),
            .. (noEggFields ?? []).Select(it => new Expectation { EggField = Words.EggField(it, true) }),
            eggPilots is null ? null : new() { EggPilots = new() { Addresses = eggPilots } },
            nothingUnexpected ? new() { NothingUnexpected = true } : null,
            .. (rules ?? []).Select(it => new Expectation { Rule = it }),
            checkedWithin is null ? null : new() { CheckedWithin = checkedWithin },
            flew is null ? null : new() { Flew = flew },
            polledWithin is null ? null : new() { PolledWithin = polledWithin },
            maxConnections is null ? null : new() { MaxConnections = maxConnections },
            maxRate is null ? null : new() { MaxRate = maxRate },
            faultsFired ? new() { FaultsFired = true } : null,
        ];
        var request = new VerifyRequest { Expectations = [.. all.OfType<Expectation>()], AfterCursor = after ?? "", Timeout = within };
        if (Selection.IsOfLab)
        {
            await Selection.AskVpodctlAsync("verify", new() { Verify = request }).ConfigureAwait(false);
            return;
        }
        (VpodApi api, PodSelector pods) = Selection.Parts[0];
        request.Pods = pods;
        await api.VerifyAsync(request).ConfigureAwait(false);
    }

    /// <summary>The newest events of each server, up to <paramref name="limit"/>, oldest first.</summary>
    public async Task<IReadOnlyList<Event>> LogAsync(IReadOnlyList<EventKind>? kinds = null, string? after = null, int limit = 1000)
    {
        if (limit < 1)
        {
            throw new ArgumentException($"limit is at least 1, not {limit}");
        }
        async Task<List<Event>> NewestAsync(VpodApi api, PodSelector pods)
        {
            var request = new ListEventsRequest { Pods = pods, Kinds = kinds ?? [], AfterCursor = Selection.Position(after ?? Selection.Scope.Start, api), NewestFirst = true };
            var events = new List<Event>();
            for (bool hasMore = true; hasMore && events.Count < limit; hasMore = request.PageToken.Length > 0)
            {
                request.PageSize = limit - events.Count;
                ListEventsResponse page = await api.ListEventsAsync(request).ConfigureAwait(false);
                events.AddRange(page.Events);
                request.PageToken = page.NextPageToken;
            }
            events.Reverse();
            return events;
        }
        return [.. (await Selection.OnEachAsync(NewestAsync).ConfigureAwait(false)).SelectMany(it => it)];
    }

    /// <summary>Events from now or <paramref name="after"/>. The watch lasts <paramref name="within"/>, by default 30 s.</summary>
    public async Task<EventWatch> WatchAsync(IReadOnlyList<EventKind>? kinds = null, string? after = null, TimeSpan? within = null)
    {
        (VpodApi api, PodSelector pods) = Selection.OnlyPart("a watch");
        string cursor = Selection.Position(after ?? await CursorAsync().ConfigureAwait(false), api);
        return new(api, new() { Pods = pods, Kinds = kinds ?? [], AfterCursor = cursor }, within ?? VpodApi.Patience);
    }
}
