namespace NUnit.Framework;

/// <summary>This stands in for NUnit's exception, which the fixture knows only by its namespace.</summary>
internal sealed class AssertionException : System.Exception;
