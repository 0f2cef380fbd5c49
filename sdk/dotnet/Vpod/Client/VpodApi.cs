using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Runtime.Serialization;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Every call of one server, as JSON over HTTP. Each has 30 s beyond the time for which it asks to wait.</summary>
public sealed partial class VpodApi
{
    internal static readonly TimeSpan Patience = TimeSpan.FromSeconds(30);

    private readonly string? token;

    internal VpodApi(ConnectOptions options)
    {
        (Options, Http) = (options, Open(options));
        token = options.TokenFile is { } file ? File.ReadAllText(file).Trim() : null;
    }

    internal ConnectOptions Options { get; }

    internal HttpClient Http { get; }

    internal GetServerResponse About { get; private set; } = new();

    private string Address => Http.BaseAddress!.Authority;

    /// <summary>Refuses a server that is older than this library, since it may lack a part of any request.</summary>
    internal async Task CheckVersionAsync()
    {
        About = await GetServerAsync(new()).ConfigureAwait(false);
        Version own = typeof(VpodApi).Assembly.GetName().Version!;
        var needed = new Version(own.Major, own.Minor);
        if (Version.Parse(About.Version.Split('-')[0]) < needed)
        {
            throw new VpodException($"the server at {Address} is vPOD {About.Version}, which is too old; update it to {needed} or later", "unimplemented");
        }
    }

    private static HttpClient Open(ConnectOptions options)
    {
        var handler = new HttpClientHandler { UseProxy = false, MaxConnectionsPerServer = 256 };
        string server = options.Server!;
        if (options.Ca is { } ca)
        {
            Tls.Configure(handler, options, ca);
        }
        else if (server.StartsWith("https://", StringComparison.Ordinal) || options.ClientCert is not null)
        {
            throw new ArgumentException("TLS needs Ca: the server's certificate, or its issuer's");
        }
        string address = server.Split(["://"], StringSplitOptions.None).Last();
        var http = new HttpClient(handler) { BaseAddress = new($"{(options.Ca is null ? "http" : "https")}://{address}") };
        (http.Timeout, http.DefaultRequestHeaders.ExpectContinue) = (Timeout.InfiniteTimeSpan, false);
#if !NET
        // .NET Framework writes a request's head and body apart, so Nagle's algorithm would delay each call.
        ServicePointManager.FindServicePoint(http.BaseAddress, null).UseNagleAlgorithm = false;
#endif
        return http;
    }

    private async Task<T> CallAsync<T>(string method, object request, CancellationToken cancel)
    {
        TimeSpan? wait = (request as WaitRequest)?.Timeout ?? (request as VerifyRequest)?.Timeout ?? (request as AcquireLeaseRequest)?.Timeout;
        byte[] body = Encoding.UTF8.GetBytes(Json.ToText(request));
        TimeSpan limit = Patience + (wait ?? (request is WaitRequest ? Patience : default));
        using HttpResponseMessage response = await PostAsync(method, body, false, limit, cancel).ConfigureAwait(false);
        return Json.Read<T>(await TextOf(response).ConfigureAwait(false));
    }

    private async Task<ResponseStream<T>> StreamAsync<T>(string method, object request, CancellationToken cancel) where T : class
    {
        byte[] json = Encoding.UTF8.GetBytes(Json.ToText(request));
        byte[] body = [0, .. BitConverter.GetBytes(IPAddress.HostToNetworkOrder(json.Length)), .. json];
        return new(this, await PostAsync(method, body, true, Patience, cancel).ConfigureAwait(false));
    }

    private async Task<HttpResponseMessage> PostAsync(string method, byte[] body, bool isStream, TimeSpan limit, CancellationToken cancel)
    {
        using var request = new HttpRequestMessage(HttpMethod.Post, $"/vpod.v1.{method}") { Content = new ByteArrayContent(body) };
        request.Content.Headers.ContentType = new(isStream ? "application/connect+json" : "application/json");
        request.Headers.Authorization = token is null ? null : new("Bearer", token);
        if (Options.Lease is { } lease)
        {
            request.Headers.Add("vpod-lease", lease);
        }
        using var timer = CancellationTokenSource.CreateLinkedTokenSource(cancel);
        timer.CancelAfter(TimeSpan.FromMilliseconds(Math.Min(limit.TotalMilliseconds, int.MaxValue)));
        HttpResponseMessage response;
        try
        {
            var until = isStream ? HttpCompletionOption.ResponseHeadersRead : HttpCompletionOption.ResponseContentRead;
            response = await Http.SendAsync(request, until, timer.Token).ConfigureAwait(false);
        }
        catch (Exception error) when (IsOfLink(error) && !cancel.IsCancellationRequested)
        {
            throw NoAnswer(timer.IsCancellationRequested ? "it was silent for too long" : error.GetBaseException().Message, error);
        }
        if (response.IsSuccessStatusCode)
        {
            return response;
        }
        using (response)
        {
            throw response.Content.Headers.ContentType?.MediaType == "application/json"
                ? Refusal(Json.Read<Error>(await TextOf(response).ConfigureAwait(false)))
                : new VpodException($"{Address} answered {method} with HTTP {(int)response.StatusCode}, as no vpod-server does");
        }
    }

    private static Task<string> TextOf(HttpResponseMessage response) => response.Content.ReadAsStringAsync();

    internal static bool IsOfLink(Exception error) =>
        error is HttpRequestException or IOException or WebException or OperationCanceledException;

    internal VpodException NoAnswer(string cause, Exception? error = null) => new($"no answer from {Address}: {cause}", "unavailable", cause: error);

    internal static VpodException Refusal(Error error)
    {
        string message = error.Message ?? "", code = error.Code ?? "unknown";
        return new(message, code, error.Details?.Select(it => it.Debug?.Reason).FirstOrDefault(it => it is not null) ?? "");
    }

    /// <summary>An error of the Connect protocol.</summary>
    internal sealed class Error
    {
        [field: DataMember(Name = "code")] public string? Code { get; set; }
        [field: DataMember(Name = "message")] public string? Message { get; set; }
        [field: DataMember(Name = "details")] public Detail[]? Details { get; set; }
    }

    internal sealed class Detail
    {
        [field: DataMember(Name = "debug")] public PodError? Debug { get; set; }
    }

    internal sealed class EndOfStream
    {
        [field: DataMember(Name = "error")] public Error? Error { get; set; }
    }
}
