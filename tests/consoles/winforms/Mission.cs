using System;
using System.Diagnostics;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Sample.Wire;

namespace WinFormsConsole;

internal enum Phase { Idle, Busy, Loaded, Running }

/// <summary>What the three buttons do, and when each may be pressed.</summary>
internal sealed class Mission(Pod[] pods, Bug bug)
{
    private static readonly TimeSpan StepTimeout = TimeSpan.FromSeconds(3);

    public Phase Phase { get; private set; }

    public bool CanLoad => Phase == Phase.Idle && AreReadyForEgg();
    public bool CanRun => Phase == Phase.Loaded && AreReadyForRun();
    public bool CanStop => Phase is Phase.Loaded or Phase.Running;

    public async Task Load()
    {
        Phase = Phase.Busy;
        if (!await CheckAgain(AreReadyForEgg))
        {
            Phase = Phase.Idle;
            return;
        }
        Array.ForEach(pods, pod => pod.MustAbort = false);
        byte[] egg = MakeEgg();
        bool hasLoaded = await Step(client => client.SendEgg(egg), AreReadyForRun);
        await AdvanceOrAbort(hasLoaded, Phase.Loaded);
    }

    public async Task Run()
    {
        Phase = Phase.Busy;
        bool hasLaunched = await CheckAgain(AreReadyForRun)
            && await Step(client => client.Send(MissionAction.Run), () => AreAllIn(PodState.RunningMission));
        await AdvanceOrAbort(hasLaunched, Phase.Running);
    }

    public async Task Stop()
    {
        bool isRunning = Phase == Phase.Running;
        Phase = Phase.Busy;
        bool hasStopped = isRunning
            && await Step(client => client.Send(MissionAction.Stop), () => AreAllIn(PodState.EndingMission, PodState.WaitingForEgg));
        await AdvanceOrAbort(hasStopped, Phase.Idle);
    }

    private bool AreAllIn(params PodState[] states) => pods.All(pod => pod.Report != null && states.Contains(pod.Report.State));

    private bool AreReadyForEgg() => AreAllIn(PodState.WaitingForEgg) && pods.All(pod => pod.Report!.Game == pods[0].Report!.Game);

    private bool AreReadyForRun()
    {
        if (bug == Bug.EarlyRun)
        {
            return pods.Any(pod => pod.Report?.State == PodState.WaitingForLaunch);
        }
        return AreAllIn(PodState.WaitingForLaunch);
    }

    private byte[] MakeEgg()
    {
        string adventure = pods[0].Report!.Game == Game.RedPlanet ? "Red Planet" : "BattleTech";
        string pilots = string.Concat(pods.Select(pod => $"pilot={pod.Address}\n"));
        return Encoding.UTF8.GetBytes($"[mission]\nadventure={adventure}\nmap=canyon\nscenario=race\n[pilots]\n{pilots}");
    }

    // A pod may have died since the poll that enabled the button.
    private Task<bool> CheckAgain(Func<bool> isReady) => Step(_ => { }, isReady);

    private async Task<bool> Step(Action<MungaClient> command, Func<bool> isDone)
    {
        await Task.WhenAll(pods.Select(pod => pod.Send(command)));
        return await WaitUntil(isDone);
    }

    private async Task AdvanceOrAbort(bool hasSucceeded, Phase next)
    {
        if (hasSucceeded)
        {
            Phase = next;
            return;
        }
        Array.ForEach(pods, pod => pod.MustAbort = true);
        await WaitUntil(() => !pods.Any(pod => pod.IsInMission));
        Phase = Phase.Idle;
    }

    private static async Task<bool> WaitUntil(Func<bool> isDone)
    {
        var clock = Stopwatch.StartNew();
        while (!isDone())
        {
            if (clock.Elapsed > StepTimeout)
            {
                return false;
            }
            await Task.Delay(20);
        }
        return true;
    }
}
