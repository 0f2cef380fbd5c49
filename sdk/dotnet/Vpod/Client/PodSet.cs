using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Some pods. A command returns once its effects hold, with the cursor of that moment.</summary>
public partial class PodSet
{
    internal PodSet(Selection selection) => Selection = selection;

    /// <summary>Where a console finds them.</summary>
    public IReadOnlyList<string> Addresses => [.. Selection.Members.Select(it => it.Address)];

    private protected Selection Selection { get; }

    /// <summary>Switches them on, so that their ports accept.</summary>
    public Task<string> PowerOnAsync() => Selection.CommandAsync((api, pods) => api.PowerOnAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Switches them off, so that their ports refuse.</summary>
    public Task<string> PowerOffAsync() => Selection.CommandAsync((api, pods) => api.PowerOffAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Switches them off. They come on again by themselves.</summary>
    public Task<string> RebootAsync() => Selection.CommandAsync((api, pods) => api.RebootAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Starts the game of pods that are on.</summary>
    public Task<string> StartGameAsync() => Selection.CommandAsync((api, pods) => api.StartGameAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Ends the game alone, as a crash would.</summary>
    public Task<string> StopGameAsync() => Selection.CommandAsync((api, pods) => api.StopGameAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Returns running games to WaitingForEgg.</summary>
    public Task<string> ResetAsync() => Selection.CommandAsync((api, pods) => api.ResetGameAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Returns them to how they were at the start. <paramref name="wipe"/> also drops keys, apps and games.</summary>
    public Task<string> RestoreAsync(bool wipe = false)
    {
        async Task<RestoreResponse> RestorePartAsync(VpodApi api, PodSelector pods)
        {
            RestoreResponse response = await api.RestoreAsync(new() { Pods = pods, WipeKey = wipe, WipeApps = wipe, WipeGames = wipe }).ConfigureAwait(false);
            Warnings.Show(response.Warnings);
            return response;
        }
        return Selection.CommandAsync(RestorePartAsync, it => it.Cursor);
    }

    /// <summary>Gives them a session key of 32 bytes, by default a random one, and returns it.</summary>
    public async Task<byte[]> ProvisionAsync(byte[]? key = null)
    {
        if (key is null)
        {
            using var random = RandomNumberGenerator.Create();
            random.GetBytes(key = new byte[32]);
        }
        await Selection.OnEachAsync((api, pods) => api.ProvisionAsync(new() { Pods = pods, Key = key })).ConfigureAwait(false);
        return key;
    }

    /// <summary>Drops the key and the registered apps.</summary>
    public Task<string> ReprovisionAsync() => Selection.CommandAsync((api, pods) => api.ReprovisionAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Adds one of <see cref="Faults"/>. The other arguments are the flags of vpodctl fault add.</summary>
    public async Task<AddedFault> AddFaultAsync(
        Fault fault, string? on = null, TimeSpan? after = null, MissionState whileState = default, uint skip = 0,
        uint? times = null, double? probability = null, Link link = default, Direction direction = default)
    {
        var own = Json.Read<Fault>(Json.ToText(fault));
        (own.Link, own.Direction) = (link == default ? own.Link : link, direction == default ? own.Direction : direction);
        if (on is not null || (after, whileState, skip, times, probability) != default)
        {
            EventPattern moment = on is null ? new() : Words.NamedEvent(on);
            own.Trigger = new()
            {
                OnMessage = moment.Message == default ? null : moment.Message,
                OnState = moment.State == default ? null : moment.State,
                OnMethod = (moment.Message, moment.State) == default ? on : null,
                Delay = after,
                WhileState = whileState,
                Skip = skip,
                Times = times,
                Probability = probability,
            };
        }
        var added = await Selection.OnEachAsync((api, pods) => api.AddFaultAsync(new() { Pods = pods, Fault = own })).ConfigureAwait(false);
        return new(Selection, [.. added.Select(it => it.Fault!.Id)]);
    }

    /// <summary>Removes every fault.</summary>
    public Task<string> ClearFaultsAsync() => Selection.CommandAsync((api, pods) => api.ClearFaultsAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Stops their clocks.</summary>
    public Task<string> PauseClockAsync() => Selection.CommandAsync((api, pods) => api.PauseClockAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Lets their clocks run.</summary>
    public Task<string> ResumeClockAsync() => Selection.CommandAsync((api, pods) => api.ResumeClockAsync(new() { Pods = pods }), it => it.Cursor);

    /// <summary>Makes their clocks run so many times faster than real time.</summary>
    public Task<string> SetClockSpeedAsync(double speed) =>
        Selection.CommandAsync((api, pods) => api.SetClockSpeedAsync(new() { Pods = pods, Speed = speed }), it => it.Cursor);

    /// <summary>Moves their clocks by <paramref name="time"/>, or until they wait for something other than time.</summary>
    public Task<string> AdvanceClockAsync(TimeSpan? time = null, bool untilIdle = false) => untilIdle == time.HasValue
        ? throw new ArgumentException("give either a time or untilIdle: true")
        : Selection.CommandAsync((api, pods) => api.AdvanceClockAsync(new() { Pods = pods, Duration = time, UntilIdle = untilIdle ? true : null }), it => it.Cursor);

    private async Task<string> UpdateAsync(Settings settings, bool clearPeers)
    {
        string cursor = await Selection.CommandAsync(
            (api, pods) => api.UpdateSettingsAsync(new() { Pods = pods, Settings = settings }), it => it.Cursor).ConfigureAwait(false);
        // Without a mask, an empty list counts as not set.
        return !clearPeers ? cursor : await Selection.CommandAsync(
            (api, pods) => api.UpdateSettingsAsync(new() { Pods = pods, Settings = new(), UpdateMask = "assumedPeers" }), it => it.Cursor).ConfigureAwait(false);
    }
}

/// <summary>One pod.</summary>
public sealed class PodHandle : PodSet
{
    internal PodHandle(Selection selection) : base(selection)
    {
    }

    /// <summary>Where a console finds it.</summary>
    public string Address => Member.Address;

    private Member Member => Selection.Members[0];

    /// <summary>All that is true of it now.</summary>
    public async Task<Pod> StatusAsync() => (await Member.Api.GetPodAsync(new() { Pod = Member.Number }).ConfigureAwait(false)).Pod!;

    /// <summary>Its last whole egg.</summary>
    public Task<GetEggResponse> EggAsync() => Member.Api.GetEggAsync(new() { Pod = Member.Number });
}

/// <summary>A fault that is in place.</summary>
public sealed class AddedFault
{
    private readonly Selection selection;
    private readonly uint[] ids;

    internal AddedFault(Selection selection, uint[] ids) => (this.selection, this.ids) = (selection, ids);

    /// <summary>Takes it away, and frees whatever it holds.</summary>
    public Task<string> RemoveAsync() => selection.CommandAsync(
        (api, pods) => api.RemoveFaultAsync(new() { Pods = pods, Id = ids[Array.FindIndex(selection.Parts, it => it.Api == api)] }), it => it.Cursor);
}
