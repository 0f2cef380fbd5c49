using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Events in order, with no gap and no repeat, across lost connections.</summary>
public sealed class EventWatch : IDisposable
{
    private readonly VpodApi api;
    private readonly WatchRequest request;
    private readonly CancellationTokenSource limit;
    private Queue<Event> events = new();
    private ResponseStream<WatchResponse>? stream;

    internal EventWatch(VpodApi api, WatchRequest request, TimeSpan within) =>
        (this.api, this.request, limit) = (api, request, new(within));

    /// <summary>The next event. It throws once the watch's time is over.</summary>
    public async Task<Event> NextAsync()
    {
        var lost = new Stopwatch();
        while (events.Count == 0)
        {
            try
            {
                stream ??= await api.WatchAsync(request, limit.Token).ConfigureAwait(false);
                WatchResponse response = await stream.NextAsync(limit.Token).ConfigureAwait(false) ?? throw api.NoAnswer("the watch ended");
                (request.AfterCursor, events) = (response.Cursor, new(response.Batch?.Events ?? []));
                lost.Reset();
            }
            catch (Exception error) when (limit.IsCancellationRequested && VpodApi.IsOfLink(error))
            {
                throw new VpodException("the watch's time is over", "deadline_exceeded", "WAIT_TIMEOUT");
            }
            catch (VpodException error) when (error.Code == "unavailable" && lost.Elapsed < VpodApi.Patience)
            {
                lost.Start();
                stream?.Dispose();
                stream = null;
                await Task.Delay(50).ConfigureAwait(false);
            }
        }
        return events.Dequeue();
    }

    /// <inheritdoc/>
    public void Dispose()
    {
        stream?.Dispose();
        limit.Dispose();
    }
}
