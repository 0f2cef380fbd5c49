using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Runtime.Serialization;
using System.Runtime.Serialization.Json;
using System.Text;
using System.Xml;

namespace Vpod;

/// <summary>
/// Moves values between .NET's JSON reader and writer and the fields that have a [DataMember].
/// DataContractJsonSerializer does the same, but first compiles code for each type, which is most of a fixture's start.
/// </summary>
internal static class JsonMapper
{
    private static readonly ConcurrentDictionary<Type, Dictionary<string, DataMember>> Members = new();

    public static object? Read(string text, Type type)
    {
        using XmlDictionaryReader reader = JsonReaderWriterFactory.CreateJsonReader(Encoding.UTF8.GetBytes(text), XmlDictionaryReaderQuotas.Max);
        reader.MoveToContent();
        return ReadValue(reader, type);
    }

    public static string Write(object message)
    {
        using var stream = new MemoryStream();
        using (XmlDictionaryWriter writer = JsonReaderWriterFactory.CreateJsonWriter(stream))
        {
            WriteValue(writer, "root", message);
        }
        return Encoding.UTF8.GetString(stream.ToArray());
    }

    /// <summary>The reader shows each JSON value as an element whose attribute "type" says its kind.</summary>
    private static object? ReadValue(XmlDictionaryReader reader, Type type)
    {
        switch (reader.GetAttribute("type"))
        {
            case "null":
                reader.Skip();
                return null;
            case "array":
                var items = new ArrayList();
                for (reader.Read(); reader.IsStartElement();)
                {
                    items.Add(ReadValue(reader, type.GetElementType()!));
                }
                reader.Read();
                return items.ToArray(type.GetElementType()!);
            case "object":
                object message = Activator.CreateInstance(type, nonPublic: true)!;
                Dictionary<string, DataMember> members = MembersOf(type);
                for (reader.Read(); reader.IsStartElement();)
                {
                    if (members.TryGetValue(reader.LocalName, out DataMember? member))
                    {
                        member.Field.SetValue(message, ReadValue(reader, member.Field.FieldType));
                    }
                    else
                    {
                        reader.Skip();
                    }
                }
                reader.Read();
                return message;
            default:
                return Convert.ChangeType(reader.ReadElementContentAsString(), Nullable.GetUnderlyingType(type) ?? type, CultureInfo.InvariantCulture);
        }
    }

    private static void WriteValue(XmlDictionaryWriter writer, string name, object value)
    {
        writer.WriteStartElement(name);
        switch (value)
        {
            case string text:
                writer.WriteString(text);
                break;
            case bool flag:
                writer.WriteAttributeString("type", "boolean");
                writer.WriteValue(flag);
                break;
            case double number:
                // Proto3 JSON has NaN and the infinities as text.
                writer.WriteAttributeString("type", double.IsNaN(number) || double.IsInfinity(number) ? "string" : "number");
                writer.WriteString(number.ToString("R", CultureInfo.InvariantCulture));
                break;
            case int or uint:
                writer.WriteAttributeString("type", "number");
                writer.WriteString(Convert.ToString(value, CultureInfo.InvariantCulture));
                break;
            case Array items:
                writer.WriteAttributeString("type", "array");
                foreach (object item in items)
                {
                    WriteValue(writer, "item", item);
                }
                break;
            default:
                writer.WriteAttributeString("type", "object");
                foreach (KeyValuePair<string, DataMember> member in MembersOf(value.GetType()))
                {
                    if (member.Value.Field.GetValue(value) is { } inner && !inner.Equals(member.Value.OmittedValue))
                    {
                        WriteValue(writer, member.Key, inner);
                    }
                }
                break;
        }
        writer.WriteEndElement();
    }

    private static Dictionary<string, DataMember> MembersOf(Type type) => Members.GetOrAdd(type, FindMembers);

    private static Dictionary<string, DataMember> FindMembers(Type type)
    {
        const BindingFlags Own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
        Dictionary<string, DataMember> members = [];
        foreach (FieldInfo field in type.GetFields(Own))
        {
            if (field.GetCustomAttribute<DataMemberAttribute>() is { } attribute)
            {
                bool omitsDefault = !attribute.EmitDefaultValue && field.FieldType.IsValueType;
                members.Add(attribute.Name!, new(field, omitsDefault ? Activator.CreateInstance(field.FieldType) : null));
            }
        }
        return members;
    }

    /// <summary>Null is never written, and neither is <see cref="OmittedValue"/>.</summary>
    private sealed class DataMember(FieldInfo target, object? omittedValue)
    {
        public FieldInfo Field => target;

        public object? OmittedValue => omittedValue;
    }
}
