using System;
using System.Threading;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Renews a lease until it is disposed of, and then releases it.</summary>
internal sealed class HeldLease : IDisposable
{
    private readonly VpodApi api;
    private readonly string token;
    private readonly Timer renewal;

    public HeldLease(VpodApi api, Lease lease)
    {
        (this.api, token) = (api, lease.Token);
        var interval = new TimeSpan(lease.Ttl!.Value.Ticks / 4);
        renewal = new(state => _ = RenewAsync(), null, interval, interval);
    }

    public void Dispose()
    {
        renewal.Dispose();
        ReleaseLeaseResponse released = api.ReleaseLeaseAsync(new() { Token = token }).GetAwaiter().GetResult();
        Warnings.Show(released.Warnings);
    }

    private async Task RenewAsync()
    {
        try
        {
            await api.RenewLeaseAsync(new() { Token = token }).ConfigureAwait(false);
        }
        catch (VpodException)
        {
            // If the lease is lost, the holder's next call and the release say so.
        }
    }
}
