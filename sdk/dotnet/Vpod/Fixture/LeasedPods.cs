using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The pods that vpodctl lease run, run or explore has handed to the tests.</summary>
internal sealed class LeasedPods(FixtureOptions options, string variableNames) : IPodSource
{
    private readonly Stack<Func<Task>> speedsToPutBack = new();
    private VpodClient? client;
    private bool leaseWipes;

    public bool IsOfRun { get; } = ConnectOptions.Variable("VPOD_RUN") == "1";

    /// <summary>Only a lease hands pods over. An address or a server may have been exported for other work.</summary>
    public static LeasedPods? FromVariables(FixtureOptions options)
    {
        string[] names = Array.FindAll(["VPOD_LEASED_SERVERS", "VPOD_LEASE"], it => ConnectOptions.Variable(it) is not null);
        return names.Length == 0 ? null : new(options, string.Join(" and ", names));
    }

    public async Task<VpodClient> BeginTestAsync()
    {
        if (client is null && (options.Seed, options.Config) != default)
        {
            Warnings.Show(["the pods come from a lease, so Seed and Config are unused"]);
        }
        client ??= await ConnectAsync().ConfigureAwait(false);
        int count = options.Pods ?? client.Members.Count;
        if (count > client.Members.Count)
        {
            throw new VpodException($"the test needs {count} pods, and got {client.Members.Count}");
        }
        if (options.Bind is not null && options.Bind.Trim() != client.Addresses[0])
        {
            throw new VpodException($"the test needs its pods from {options.Bind} on, and those of its lease or run "
                + $"begin at {client.Addresses[0]}; give --bind to the run, or to the server");
        }
        string cursor = await (IsOfRun ? client.Pods().CursorAsync() : client.Pods().RestoreAsync(leaseWipes)).ConfigureAwait(false);
        await ApplyKeyAsync(client).ConfigureAwait(false);
        await ApplySpeedAsync(client).ConfigureAwait(false);
        string? whyNoMorePods = IsOfRun ? "all that the run has" : client.Scope.WhyNoMorePods;
        return client.ForTest(count, new()
        {
            Start = cursor,
            VerifyStart = IsOfRun ? cursor : null,
            ServerLogStart = cursor,
            WhyNoMorePods = count < client.Members.Count ? $"since the test asks for {count}" : whyNoMorePods,
        });
    }

    public async Task EndTestAsync()
    {
        while (speedsToPutBack.Count > 0)
        {
            await speedsToPutBack.Pop()().ConfigureAwait(false);
        }
    }

    public void Dispose() => client?.Dispose();

    private async Task ApplyKeyAsync(VpodClient all)
    {
        if (options.Key is null)
        {
            return;
        }
        // The keys of a user's own pods are never replaced unasked.
        if (leaseWipes && !IsOfRun)
        {
            await all.Pods().ProvisionAsync(options.Key).ConfigureAwait(false);
        }
        else if ((await all.Pod(1).StatusAsync().ConfigureAwait(false)).Provisioning?.Provisioned != true)
        {
            Warnings.Show(["the pods have no key, and Key is unused; give --key to run, or --wipe to lease run"]);
        }
    }

    private async Task ApplySpeedAsync(VpodClient all)
    {
        if (options.Speed is not { } speed)
        {
            return;
        }
        // Under run no restore follows, and a scenario may have set each pod's speed.
        for (int number = 1; IsOfRun && number <= all.Members.Count; number++)
        {
            PodHandle pod = all.Pod(number);
            double before = (await pod.StatusAsync().ConfigureAwait(false)).Clock!.Speed;
            speedsToPutBack.Push(() => pod.SetClockSpeedAsync(before));
        }
        await all.Pods().SetClockSpeedAsync(speed).ConfigureAwait(false);
    }

    /// <summary>Each server confirms its part of the lease, and says if it was taken with --wipe.</summary>
    private async Task<VpodClient> ConnectAsync()
    {
        VpodClient? connected = null;
        try
        {
            connected = await VpodClient.ConnectAsync(new() { ClientCertificate = options.ClientCertificate }).ConfigureAwait(false);
            var renewals = connected.Servers.Select(it => it.RenewLeaseAsync(new() { Token = it.Options.Lease ?? "" }));
            leaseWipes = (await Task.WhenAll(renewals).ConfigureAwait(false)).All(it => it.Lease!.Wipe);
            return connected;
        }
        catch (Exception error) when (error is VpodException or IOException or UnauthorizedAccessException or ArgumentException)
        {
            connected?.Dispose();
            string message = $"the lease in {variableNames} cannot be confirmed, so no pod was touched: {error.Message}\n"
                + $"Use `vpodctl lease run`, or unset {variableNames} for a server of the tests' own.";
            var refusal = error as VpodException;
            throw new VpodException(message, refusal?.Code ?? "unknown", refusal?.Reason ?? "", error);
        }
    }
}
