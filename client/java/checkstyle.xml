<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN"
    "https://checkstyle.org/dtds/configuration_1_3.dtd">
<module name="Checker">
  <module name="FileTabCharacter"/>
  <module name="NewlineAtEndOfFile"/>
  <module name="FileLength">
    <property name="max" value="400"/>
  </module>
  <module name="LineLength">
    <property name="max" value="130"/>
  </module>
  <module name="RegexpSingleline">
    <property name="format" value="\s+$"/>
    <property name="message" value="Trailing space."/>
  </module>

  <module name="TreeWalker">
    <!-- Likely bugs -->
    <module name="CovariantEquals"/>
    <module name="EmptyCatchBlock">
      <property name="commentFormat" value="\w"/>
    </module>
    <module name="EmptyStatement"/>
    <module name="EqualsHashCode"/>
    <module name="FallThrough"/>
    <module name="MissingSwitchDefault"/>
    <module name="ModifiedControlVariable"/>
    <module name="NeedBraces"/>
    <module name="SimplifyBooleanExpression"/>
    <module name="StringLiteralEquality"/>
    <module name="UnusedLocalVariable"/>

    <!-- Size and documentation -->
    <module name="CyclomaticComplexity">
      <property name="max" value="12"/>
    </module>
    <module name="MethodLength">
      <property name="max" value="50"/>
    </module>
    <module name="MissingJavadocType"/>

    <!-- Layout and names -->
    <module name="AvoidStarImport"/>
    <module name="CustomImportOrder">
      <property name="customImportOrderRules" value="STATIC###THIRD_PARTY_PACKAGE"/>
      <property name="sortImportsInGroupAlphabetically" value="true"/>
    </module>
    <module name="RedundantImport"/>
    <module name="UnusedImports"/>
    <module name="Indentation"/>
    <module name="LeftCurly"/>
    <module name="RightCurly"/>
    <module name="ModifierOrder"/>
    <module name="OneStatementPerLine"/>
    <module name="WhitespaceAfter"/>
    <module name="WhitespaceAround"/>
    <module name="ConstantName"/>
    <module name="LocalVariableName"/>
    <module name="MemberName"/>
    <module name="MethodName"/>
    <module name="ParameterName"/>
    <module name="TypeName"/>
  </module>
</module>
