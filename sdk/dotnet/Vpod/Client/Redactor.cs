using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>Takes secrets out of text. Only the servers know them, so they are asked.</summary>
internal sealed class Redactor(IReadOnlyList<VpodApi> servers)
{
    private const string Hidden = "<hidden>";

    /// <summary>As much as surely fits a request. It ends between words, if it can, so that no secret is split.</summary>
    private const string Piece = @"(?s).{1,250000}(?:\s|\z)|.{1,250000}";

    /// <summary>The servers that could not help, and are not asked again.</summary>
    public Dictionary<VpodApi, VpodException> Failures { get; } = [];

    /// <summary>A request takes only whole characters.</summary>
    public static string Encodable(string text) => Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(text));

    public async Task<string> RedactAsync(string text)
    {
        var redacted = new StringBuilder();
        foreach (Match piece in Regex.Matches(text, Piece).Cast<Match>())
        {
            redacted.Append(await RedactPieceAsync(Encodable(piece.Value)).ConfigureAwait(false));
        }
        return redacted.ToString();
    }

    private async Task<string> RedactPieceAsync(string text)
    {
        foreach (VpodApi server in servers)
        {
            foreach (string secret in server.Secrets)
            {
                text = text.Replace(secret, Hidden);
            }
            if (Failures.ContainsKey(server))
            {
                continue;
            }
            try
            {
                text = (await server.RedactTextAsync(new() { Texts = [text] }).ConfigureAwait(false)).Texts[0];
            }
            catch (VpodException error)
            {
                Failures.Add(server, error);
            }
        }
        return text;
    }
}
