using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Runtime.Serialization;
using System.Text;

namespace Vpod;

/// <summary>Proto3 JSON, for the generated messages.</summary>
internal static class Json
{
    private static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

    public static string ToText(object message) => JsonMapper.Write(message);

    public static T Read<T>(string text) => (T)JsonMapper.Read(text, typeof(T))!;

    /// <summary>A request takes only whole characters, and a test's text may have half of a surrogate pair.</summary>
    public static string Encodable(string text) => Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(text));

    public static long ToInt64(string? text) => long.Parse(text ?? "0", Invariant);

    public static ulong ToUInt64(string? text) => ulong.Parse(text ?? "0", Invariant);

    public static byte[] ToBytes(string? text) => Convert.FromBase64String(text ?? "");

    public static TimeSpan ToTimeSpan(string text) =>
        new((long)(decimal.Parse(text.TrimEnd('s'), Invariant) * TimeSpan.TicksPerSecond));

    public static DateTimeOffset ToTime(string text) => DateTimeOffset.Parse(text, Invariant);

    /// <summary>A value from a later version reads as unspecified.</summary>
    public static T ToEnum<T>(string? text) where T : struct, Enum =>
        EnumNames<T>.Values.TryGetValue(text ?? "", out T value) ? value : default;

    public static string Text(long number) => number.ToString(Invariant);

    public static string Text(ulong number) => number.ToString(Invariant);

    public static string Text(byte[] bytes) => Convert.ToBase64String(bytes);

    public static string Text(TimeSpan time) => ((decimal)time.Ticks / TimeSpan.TicksPerSecond).ToString(Invariant) + "s";

    public static string Text(DateTimeOffset time) => time.UtcDateTime.ToString("o", Invariant);

    public static string Text<T>(T value) where T : struct, Enum =>
        EnumNames<T>.Values.First(each => each.Value.Equals(value)).Key;

    private static class EnumNames<T> where T : struct, Enum
    {
        public static readonly Dictionary<string, T> Values = typeof(T)
            .GetFields(BindingFlags.Public | BindingFlags.Static)
            .ToDictionary(field => field.GetCustomAttribute<EnumMemberAttribute>()!.Value!, field => (T)field.GetValue(null)!);
    }
}

/// <summary>google.protobuf.Empty.</summary>
internal sealed class Empty;
