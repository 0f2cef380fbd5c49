using System;
using System.IO;
using System.Net;
using System.Net.Http;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The responses of a streaming call. Disposing of it ends the call.</summary>
/// <typeparam name="T">The response.</typeparam>
[System.Diagnostics.CodeAnalysis.SuppressMessage("Naming", "CA1711", Justification = "It is gRPC's word.")]
public sealed class ResponseStream<T> : IDisposable where T : class
{
    /// <summary>The server says something every 3 s.</summary>
    private static readonly TimeSpan Silence = TimeSpan.FromSeconds(10);

    private readonly VpodApi api;
    private readonly HttpResponseMessage response;
    private readonly Task<Stream> body;
    private bool hasEnded;

    internal ResponseStream(VpodApi api, HttpResponseMessage response) =>
        (this.api, this.response, body) = (api, response, response.Content.ReadAsStreamAsync());

    /// <summary>The next response, or null after the last. Cancelling ends the call.</summary>
    public async Task<T?> NextAsync(CancellationToken cancel = default)
    {
        if (hasEnded)
        {
            return null;
        }
        byte[] head = await ReadAsync(5, cancel).ConfigureAwait(false);
        int length = IPAddress.NetworkToHostOrder(BitConverter.ToInt32(head, 1));
        string json = Encoding.UTF8.GetString(await ReadAsync(length, cancel).ConfigureAwait(false));
        hasEnded = head[0] == 2;
        return !hasEnded ? Json.Read<T>(json)
            : Json.Read<VpodApi.EndOfStream>(json).Error is { } error ? throw VpodApi.Refusal(error) : null;
    }

    /// <inheritdoc/>
    public void Dispose() => response.Dispose();

    private async Task<byte[]> ReadAsync(int length, CancellationToken cancel)
    {
        byte[] bytes = new byte[length];
        Stream stream = await body.ConfigureAwait(false);
        for (int have = 0; have < length;)
        {
            // .NET Framework's stream does not heed a cancellation, so a timer runs beside it.
            using var timer = CancellationTokenSource.CreateLinkedTokenSource(cancel);
            try
            {
                Task<int> read = stream.ReadAsync(bytes, have, length - have, timer.Token);
                bool isInTime = await Task.WhenAny(read, Task.Delay(Silence, timer.Token)).ConfigureAwait(false) == read;
                cancel.ThrowIfCancellationRequested();
                int count = isInTime ? await read.ConfigureAwait(false) : throw new IOException("it was silent for too long");
                have += count > 0 ? count : throw new IOException("the stream broke off");
            }
            catch (Exception error) when (VpodApi.IsOfLink(error))
            {
                Dispose();
                cancel.ThrowIfCancellationRequested();
                throw api.NoAnswer(error.Message, error);
            }
            finally
            {
                timer.Cancel();
            }
        }
        return bytes;
    }
}
