<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>soloist</groupId>
    <artifactId>soloist-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>soloist-spring-boot-starter</artifactId>
  <description>Annotations that run a Spring bean's method on one replica at a time.</description>

  <dependencies>
    <dependency>
      <groupId>soloist</groupId>
      <artifactId>soloist-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter</artifactId>
      <version>${spring-boot.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-configuration-processor</artifactId>
      <version>${spring-boot.version}</version>
      <optional>true</optional>
    </dependency>
  </dependencies>
</project>
